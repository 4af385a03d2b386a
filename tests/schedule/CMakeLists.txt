shunt_test(schedule
  SOURCES builtin_test.cpp cost_test.cpp format_test.cpp lowering_test.cpp mutation_test.cpp pairwise_test.cpp program_check_test.cpp
          verifier_test.cpp
  LINKS shunt_schedule)
target_compile_definitions(schedule_test PRIVATE SAMPLES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/samples")

shunt_test(msccl SOURCES msccl_test.cpp LINKS shunt_schedule)
target_compile_definitions(msccl_test PRIVATE SAMPLES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/samples"
                                              OUTSIDE_FOLDER="${PROJECT_SOURCE_DIR}/../shared/data/outside")
