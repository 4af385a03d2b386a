find_package(Python3 REQUIRED COMPONENTS Interpreter)
function(shunt_python_test name)
  add_test(NAME cli.${name} COMMAND Python3::Interpreter -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT TESTED_COMMAND=$<TARGET_FILE:shunt_command> ${ARGN})
endfunction()

set(names bench faults info launchers msccl report run status synth)
# These start no thread.
if(NOT SHUNT_SANITIZERS STREQUAL thread)
  shunt_test(cli SOURCES checker_test.cpp json_test.cpp LINKS shunt_cli)
  list(APPEND names lab sim topo topo_hosts tune verify)
endif()
foreach(name IN LISTS names)
  shunt_python_test(${name})
endforeach()
if(SHUNT_SANITIZERS MATCHES address)
  # That plugin leaks what it learns of the real PCI bus, and hwloc reads the bus from sysfs without it.
  set_property(TEST cli.topo_hosts APPEND PROPERTY ENVIRONMENT HWLOC_PLUGINS_BLACKLIST=hwloc_pci)
  set_property(TEST cli.status APPEND PROPERTY ENVIRONMENT TESTED_WITH_UBSAN=1)
endif()
shunt_python_test(namespaces)
if(TARGET shunt_search_program)
  shunt_python_test(search)
endif()
if(TARGET shunt_bench_mpi)
  shunt_python_test(mpi)
endif()

# The emulator's folder is added after this one, and builds it wherever there is a clang.
include(../cuda_emulator/Ptx.cmake)
if(SHUNT_CLANG)
  if(NOT TARGET shunt_bench_cuda)
    shunt_bench_cuda(cuda_emulator ${PROJECT_BINARY_DIR}/emulator)
  endif()
  shunt_python_test(device)
  set_property(TEST cli.device APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator)
endif()

# The scripts build and run build/release, whichever tree asks.
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build/release")
  shunt_python_test(scripts LABELS long RUN_SERIAL ON)
endif()
