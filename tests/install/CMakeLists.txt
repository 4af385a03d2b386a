# An outside program is built without the sanitizers, and could not load a library that has them.
if(SHUNT_SANITIZERS)
  return()
endif()

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_BINARY_DIR})
set_tests_properties(install PROPERTIES TIMEOUT 300
  ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CMAKE_GENERATOR=${CMAKE_GENERATOR};CXX=${CMAKE_CXX_COMPILER}")

# Never built here: it only gives the program a compile command, for clang-tidy.
add_executable(install_consumer EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(install_consumer PRIVATE shunt)
