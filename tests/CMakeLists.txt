find_package(GTest REQUIRED)
include(GoogleTest)

# Tests take longer to compile than to run. The sanitizer builds have their own level.
set(optimise_lightly $<$<CONFIG:Release>:-Og>)

# shunt_test(NAME SOURCES ... LINKS ... [ENVIRONMENT NAME=VALUE])
#
# A test program links either internal layers or libshunt.so, never both: two copies of the generated protobuf code
# abort the process. Suites whose names start with Long get the label `long`.
function(shunt_test name)
  cmake_parse_arguments(test "" "ENVIRONMENT" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${test_SOURCES})
  shunt_unite_tests(${name}_test)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${test_LINKS} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE ${optimise_lightly})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  if(test_ENVIRONMENT)
    set(environment ENVIRONMENT ${test_ENVIRONMENT})
  endif()
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER -Long* PROPERTIES TIMEOUT 300 ${environment})
  gtest_discover_tests(${name}_test ${discovery} TEST_FILTER Long* PROPERTIES TIMEOUT 1800 LABELS long ${environment})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
# These start no thread, so ThreadSanitizer could find nothing in them.
if(SHUNT_SANITIZERS STREQUAL thread)
  list(FILTER suites EXCLUDE REGEX
       "/(adapt|base|control|fabric|kernels|lossless|protocol|schedule|sim|synth)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
