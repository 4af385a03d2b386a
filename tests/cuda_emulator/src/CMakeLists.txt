# Every preset compiles the emulator alike, so that ccache serves it, and without sanitizers, which would slow the
# interpreter tenfold.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} -O2)
set(CMAKE_CXX_VISIBILITY_PRESET default)
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX sanitize)
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

add_library(cuda_emulator SHARED parser.cpp registers.cpp arithmetic.cpp access.cpp weak_memory.cpp grid.cpp memory.cpp
                                 streams.cpp api_devices.cpp api_memory.cpp api_kernels.cpp api_streams.cpp)
target_compile_options(cuda_emulator PRIVATE -fno-semantic-interposition)
target_link_libraries(cuda_emulator PRIVATE Threads::Threads)
target_link_options(cuda_emulator PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                          LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(cuda_emulator PROPERTIES OUTPUT_NAME cudart SOVERSION 13 LINK_DEPENDS
                      ${CMAKE_CURRENT_SOURCE_DIR}/exports.map LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)

find_package(CUDAToolkit 13 QUIET)
if(CUDAToolkit_FOUND)
  target_include_directories(cuda_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_include_directories(cuda_emulator SYSTEM PUBLIC ../include)
endif()
