add_library(protocol_simulation STATIC all_reduce.cpp ballot_box.cpp circuit.cpp control_tree.cpp driver.cpp exchange.cpp
                                       network.cpp rank.cpp referee.cpp saboteur.cpp simulation.cpp)
shunt_unite_tests(protocol_simulation)
# Planted bugs take the place of these two objects.
if(NOT SHUNT_SANITIZERS)
  set_source_files_properties(all_reduce.cpp ballot_box.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
# Of the executor it takes only the header that writes and reads slices.
target_include_directories(protocol_simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_BINARY_DIR}/layers/exec)
target_link_libraries(protocol_simulation PUBLIC shunt_control)
target_compile_options(protocol_simulation PRIVATE $<$<CONFIG:Release>:-O1>)

shunt_test(protocol SOURCES bundle_test.cpp protocol_test.cpp LINKS protocol_simulation)

# A batch of sources would bring the sound code along with the rest of its library.
if(NOT SHUNT_SANITIZERS)
  add_subdirectory(planted)
endif()
