shunt_layer(sim
  SOURCES call_plan.cpp call_run.cpp fault.cpp network.cpp rounds.cpp sharing.cpp simulator.cpp
  USES schedule)
