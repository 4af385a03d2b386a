shunt_layer(fabric
  SOURCES fabric.cpp format.cpp message.cpp
  PROTOS fabric.proto
  USES document)
