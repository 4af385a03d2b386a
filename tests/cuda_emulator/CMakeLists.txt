include(Ptx.cmake)
if(NOT SHUNT_CLANG)
  message(STATUS "No clang++-19: skipping the CUDA emulator")
  return()
endif()
add_subdirectory(src)

shunt_emulated_ptx(OUTPUT kernels.ptx SOURCE kernels.cu)
shunt_test(cuda_emulator SOURCES kernel_test.cpp runtime_test.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx
           LINKS cuda_emulator)
target_compile_definitions(cuda_emulator_test PRIVATE KERNELS_PTX="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")
# Unlike a run path, this kind outranks an LD_LIBRARY_PATH that leads to the toolkit.
target_link_options(cuda_emulator_test PRIVATE LINKER:--disable-new-dtags)
