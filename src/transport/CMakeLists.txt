shunt_layer(transport
  SOURCES dialer.cpp listener.cpp shm_connection.cpp slot_writer.cpp stream_connection.cpp switchboard.cpp
  USES base wire)
