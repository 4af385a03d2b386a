# The Python package. It is built for the PyTorch of one interpreter: pip's, or the one that SHUNT_PYTHON names.
set(SHUNT_PYTHON "" CACHE FILEPATH "An interpreter that has PyTorch, for which to build the Python package")
if(SHUNT_PYTHON)
  set(Python_EXECUTABLE ${SHUNT_PYTHON})
elseif(NOT SKBUILD)
  return()
endif()
unset(CMAKE_IGNORE_PREFIX_PATH)
unset(CMAKE_IGNORE_PATH)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

foreach(mode -I -B)
  if(NOT torch)
    execute_process(COMMAND ${Python_EXECUTABLE} ${mode} ${CMAKE_CURRENT_SOURCE_DIR}/describe_torch.py OUTPUT_VARIABLE torch)
  endif()
endforeach()
if(NOT torch)
  message(FATAL_ERROR "Shunt: ${Python_EXECUTABLE} has no PyTorch")
endif()
list(POP_FRONT torch torch_version torch_libraries torch_include module_suffix)
if(torch_version VERSION_LESS 2.9)
  message(FATAL_ERROR "Shunt needs PyTorch 2.9 or later, and ${Python_EXECUTABLE} has ${torch_version}")
endif()
message(STATUS "Shunt: building the Python package for PyTorch ${torch_version}")

set(package ${PROJECT_BINARY_DIR}/python/shunt)
add_library(shunt_torch_settings INTERFACE)
target_include_directories(shunt_torch_settings INTERFACE ${PROJECT_BINARY_DIR}/layers/base)
# Torch's own CMake package wants a CUDA compiler and cuDNN, neither of which this needs.
target_include_directories(shunt_torch_settings SYSTEM INTERFACE ${torch_include} ${torch_include}/torch/csrc/api/include)
target_link_libraries(shunt_torch_settings INTERFACE shunt Python::Module Threads::Threads)
foreach(library c10 torch_cpu torch_python)
  target_link_libraries(shunt_torch_settings INTERFACE ${torch_libraries}/lib${library}.so)
endforeach()
file(STRINGS ${torch_include}/torch/csrc/distributed/c10d/Backend.hpp gathers_flat REGEX " gather_into_tensor\\(")
if(gathers_flat)
  target_compile_definitions(shunt_torch_settings INTERFACE SHUNT_TORCH_HAS_GATHER_INTO_TENSOR)
endif()

# PyTorch's headers take most of a file's time, so the files compile as one.
add_library(shunt_torch MODULE backend.cpp call.cpp channel.cpp completer.cpp device_channel.cpp group.cpp
                               host_channel.cpp translator.cpp expert_calls.cpp module.cpp)
target_link_libraries(shunt_torch PRIVATE shunt_torch_settings)
set_target_properties(shunt_torch PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(shunt_torch PROPERTIES
  OUTPUT_NAME _backend PREFIX "" SUFFIX ${module_suffix} LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

# The build tree has the package as a wheel does, for the tests and benchmarks.
file(GENERATE OUTPUT ${package}/build.json CONTENT
     "{\"shunt\": \"${PROJECT_VERSION}\", \"torch\": \"${torch_version}\", \"library\": \"$<TARGET_SONAME_FILE_NAME:shunt>\"}\n")
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shunt shunt/*.py)
foreach(file IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shunt/${file} ${package}/${file} SYMBOLIC)
endforeach()
foreach(folder bin lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${package}/${folder} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS shunt_torch DESTINATION .)
  install(FILES ${package}/build.json DESTINATION .)
  install(PROGRAMS command DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME shunt)
  # With these the wheel runs on a node that has none of the packages that the build needed.
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR needed
         LIBRARIES $<TARGET_FILE:shunt> EXECUTABLES $<TARGET_FILE:shunt_command> $<TARGET_FILE:shunt_offline_program>
         PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|shunt))\\.so")
    foreach(library IN LISTS needed)
      cmake_path(GET library FILENAME name)
      file(REAL_PATH ${library} real)
      file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib RENAME ${name})
    endforeach()]])
endif()
