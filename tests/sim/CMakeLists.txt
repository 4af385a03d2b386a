shunt_test(sim SOURCES sim_test.cpp agreement_test.cpp LINKS shunt_sim)
target_compile_definitions(sim_test PRIVATE FABRICS_FOLDER="${PROJECT_SOURCE_DIR}/tests/fabrics")
