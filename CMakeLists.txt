cmake_minimum_required(VERSION 3.25)
project(Shunt VERSION 0.1.0 DESCRIPTION "Collective communication with hot-swappable schedules" LANGUAGES C CXX)

option(SHUNT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SHUNT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(SHUNT_FUZZ "Instrument for libFuzzer, which needs Clang" OFF)
set(SHUNT_SANITIZERS "" CACHE STRING "A value for -fsanitize=")
set(SHUNT_OFFLINE_PROGRAM "" CACHE FILEPATH "Another build's offline program to use; `shunt search` is then left out")

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Layers.cmake)
if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# Each folder may use those before it.
foreach(folder src/base src/wire kernels/cpu kernels/cuda src/document src/fabric src/discovery src/schedule src/synth
               src/sim src/workload src/search src/adapt src/repair src/transport src/link src/lossless src/control
               src/exec/host src/exec/cuda src/observe src/runtime src/tuning
               src/cli plugins/nccl_host plugins/nccl_api plugins/nccl_net plugins/nccl_tuner plugins/torch)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)

if(SHUNT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
