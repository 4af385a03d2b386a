shunt_layer(runtime
  SOURCES arguments.cpp catalog.cpp collective_queue.cpp device_plans.cpp device_queue.cpp device_reports.cpp
          device_watch.cpp engine.cpp health.cpp monitor.cpp plan_store.cpp refusals.cpp
          runtime.cpp schedule_files.cpp schedule_tree.cpp sequencer.cpp slow_call.cpp startup.cpp status_board.cpp
          ticket.cpp transfer_queues.cpp
  USES control exec gpu)

add_library(shunt SHARED communicator.cpp device.cpp schedule.cpp)
add_library(Shunt::shunt ALIAS shunt)
target_link_libraries(shunt PRIVATE shunt_runtime)
target_include_directories(shunt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(shunt PUBLIC cxx_std_20)
set_target_properties(shunt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                       LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# A meeting's thread may outlive every handle, so the library must not be unloaded.
target_link_options(shunt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
