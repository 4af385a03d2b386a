shunt_layer(observe
  SOURCES archive.cpp call_ring.cpp card.cpp format.cpp inquiry.cpp lateness.cpp metrics.cpp recorder.cpp verdict.cpp
          waiting.cpp
  PROTOS record.proto
  USES control document)
