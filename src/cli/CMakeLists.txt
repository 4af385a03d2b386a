find_package(CLI11 REQUIRED)
set(module_folder ${CMAKE_INSTALL_LIBDIR}/shunt)
add_subdirectory(terminal)
add_subdirectory(offline)

# The command reaches schedules only through libshunt.so, since two copies of the generated protobuf code abort.
shunt_layer(cli
  SOURCES info.cpp run/process.cpp run/run.cpp run/signals.cpp
          bench/backend.cpp bench/bench.cpp bench/case.cpp bench/device_backend.cpp bench/device_library.cpp
          bench/pattern.cpp bench/sweep.cpp bench/sweep_report.cpp bench/timeline.cpp bench/timeline_report.cpp
          bench/rank_report.cpp bench/repertoire.cpp bench/workload.cpp
  USES terminal kernels transport
  LINKS shunt ${CMAKE_DL_LIBS})

add_executable(shunt_command main.cpp)
add_dependencies(shunt_command shunt_offline_program)
target_link_libraries(shunt_command PRIVATE shunt_cli CLI11::CLI11)
set_target_properties(shunt_command PROPERTIES OUTPUT_NAME shunt)
# Parsing arguments needs no speed, and optimising CLI11 takes longer than all else in this folder.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS shunt_command)

target_compile_definitions(shunt_cli PUBLIC SHUNT_MODULE_FOLDER="../${module_folder}")

# shunt_bench_cuda(RUNTIME FOLDER): FOLDER/bench-cuda.so, linked to RUNTIME.
function(shunt_bench_cuda runtime folder)
  add_library(shunt_bench_cuda MODULE ${PROJECT_SOURCE_DIR}/src/cli/bench/cuda_module.cpp)
  target_include_directories(shunt_bench_cuda PRIVATE ${PROJECT_BINARY_DIR}/layers/cli ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(shunt_bench_cuda PRIVATE ${runtime} ${CMAKE_DL_LIBS})
  set_target_properties(shunt_bench_cuda PROPERTIES
    OUTPUT_NAME bench-cuda PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(shunt_command shunt_bench_cuda)
endfunction()

if(TARGET shunt_cuda)
  shunt_bench_cuda(CUDA::cudart ${PROJECT_BINARY_DIR}/${module_folder})
  install(TARGETS shunt_bench_cuda DESTINATION ${module_folder})
endif()

# shunt_bench_backend(NAME LIBRARY...): the module that `shunt bench --backend NAME` loads.
function(shunt_bench_backend name)
  add_library(shunt_bench_${name} MODULE bench/${name}_backend.cpp)
  target_include_directories(shunt_bench_${name} PRIVATE ${PROJECT_BINARY_DIR}/layers/cli ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(shunt_bench_${name} PRIVATE ${ARGN})
  set_target_properties(shunt_bench_${name} PROPERTIES
    OUTPUT_NAME bench-${name} PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder})
  add_dependencies(shunt_command shunt_bench_${name})
  install(TARGETS shunt_bench_${name} DESTINATION ${module_folder})
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
if(NOT SKBUILD)
  find_package(MPI COMPONENTS CXX)
endif()
if(MPI_FOUND)
  shunt_bench_backend(mpi MPI::MPI_CXX)
endif()

if(TARGET shunt_search AND NOT SHUNT_OFFLINE_PROGRAM)
  add_subdirectory(search_command)
endif()

option(SHUNT_BENCH_GLOO "Build the Gloo backend of shunt bench, for Debian 12's libgloo-dev" OFF)
if(SHUNT_BENCH_GLOO)
  find_package(Gloo REQUIRED)
  shunt_bench_backend(gloo gloo)
endif()
