shunt_layer(offline
  SOURCES arrange_in_levels.cpp arrangement.cpp demand.cpp draw_fabric.cpp draw_schedule.cpp rating.cpp svg.cpp
          sim.cpp sim_output.cpp sim_workload.cpp
          synth.cpp task_words.cpp topo.cpp topo_network.cpp topo_words.cpp verify.cpp
          nccl_tests.cpp tune.cpp tune_by_model.cpp tune_by_times.cpp
          status.cpp status_screen.cpp
          report/axes.cpp report/bandwidth_section.cpp report/benchmark.cpp report/decisions_section.cpp
          report/document.cpp report/history.cpp report/html.cpp report/inputs.cpp report/link_map.cpp
          report/links_section.cpp
          report/page.cpp report/plans_section.cpp report/ranks_section.cpp report/read_benchmark.cpp report/report.cpp
          report/run.cpp report/sweep_section.cpp report/trace.cpp report/traffic_matrix.cpp report/units.cpp
  USES observe terminal sim synth tuning workload)

if(SHUNT_OFFLINE_PROGRAM)
  set(copy ${PROJECT_BINARY_DIR}/${module_folder}/offline)
  add_custom_command(OUTPUT ${copy} DEPENDS ${SHUNT_OFFLINE_PROGRAM}
                     COMMAND ${CMAKE_COMMAND} -E copy ${SHUNT_OFFLINE_PROGRAM} ${copy})
  add_custom_target(shunt_offline_copy DEPENDS ${copy})
  add_executable(shunt_offline_program IMPORTED GLOBAL)
  set_target_properties(shunt_offline_program PROPERTIES IMPORTED_LOCATION ${copy})
  add_dependencies(shunt_offline_program shunt_offline_copy)
  install(PROGRAMS ${copy} DESTINATION ${module_folder})
  return()
endif()

add_executable(shunt_offline_program main.cpp sim_arguments.cpp topo_arguments.cpp)
shunt_unite_sources(shunt_offline_program)
target_link_libraries(shunt_offline_program PRIVATE shunt_offline shunt_discovery CLI11::CLI11)
set_target_properties(shunt_offline_program PROPERTIES
  OUTPUT_NAME offline RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder})
target_compile_options(shunt_offline_program PRIVATE -O0)
install(TARGETS shunt_offline_program DESTINATION ${module_folder})
