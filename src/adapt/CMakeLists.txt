shunt_layer(adapt SOURCES agreement.cpp plan.cpp planner.cpp rebalancer.cpp telemetry.cpp USES schedule)
