shunt_layer(fabric
  SOURCES arborescence.cpp fabric.cpp forest.cpp format.cpp graph.cpp hosts.cpp message.cpp paths.cpp router.cpp
  PROTOS fabric.proto
  USES document)
