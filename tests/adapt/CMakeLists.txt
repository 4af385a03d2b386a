add_library(simulated_job STATIC simulated_job.cpp simulated_network.cpp)
shunt_unite_tests(simulated_job)
target_link_libraries(simulated_job PUBLIC shunt_adapt)

shunt_test(adapt SOURCES agreement_test.cpp compression_test.cpp estimator_test.cpp exchange_test.cpp policy_test.cpp
                         probation_test.cpp rebalancer_test.cpp
           LINKS simulated_job)
