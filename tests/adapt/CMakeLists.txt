shunt_test(adapt SOURCES agreement_test.cpp rebalancer_test.cpp LINKS shunt_adapt)
