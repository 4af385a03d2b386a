add_library(shunt_trial STATIC expert_trial.cpp trial.cpp)
shunt_unite_tests(shunt_trial)
target_include_directories(shunt_trial PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(shunt_trial PUBLIC shunt GTest::gtest)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
shunt_test(api SOURCES ${sources} LINKS shunt_trial)
# The sanitizers replace the same functions.
if(NOT SHUNT_SANITIZERS)
  shunt_test(frugality SOURCES frugality.cpp LINKS shunt)
endif()
