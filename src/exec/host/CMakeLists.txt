shunt_layer(exec
  SOURCES arithmetic.cpp call.cpp call_state.cpp converter.cpp executor.cpp lane_layout.cpp lane_run.cpp stand_in.cpp
          loans.cpp routine.cpp transfer.cpp
          combine_run.cpp dispatch_run.cpp expert_call.cpp gateways.cpp parcel.cpp parcel_stream.cpp parcel_traffic.cpp
  USES kernels schedule link)
