shunt_layer(link SOURCES link.cpp multiplexer.cpp poller.cpp USES transport)
