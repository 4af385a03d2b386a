shunt_layer(workload
  SOURCES carrier.cpp cut_bound.cpp exchanges.cpp format.cpp iteration.cpp plan.cpp scores.cpp sizes.cpp switch_loss.cpp
          workload.cpp
  PROTOS workload.proto
  USES sim)
