include_guard(GLOBAL)
find_program(SHUNT_CLANG clang++-19 DOC "The compiler whose PTX the CUDA emulator runs")

# shunt_emulated_ptx(OUTPUT file.ptx SOURCE file.cu [INCLUDES folder ...])
#
# Compiles device code for the emulator. The toolkit is hidden from clang, so that the result holds nothing of NVIDIA's
# and is the same on every machine. Call it only if SHUNT_CLANG is set.
function(shunt_emulated_ptx)
  cmake_parse_arguments(ptx "" "OUTPUT;SOURCE" "INCLUDES" ${ARGN})
  cmake_path(ABSOLUTE_PATH ptx_SOURCE)
  cmake_path(ABSOLUTE_PATH ptx_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  list(TRANSFORM ptx_INCLUDES PREPEND -I)
  add_custom_command(
    OUTPUT ${ptx_OUTPUT} DEPENDS ${ptx_SOURCE} DEPFILE ${ptx_OUTPUT}.d COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${SHUNT_CLANG} -x cuda --cuda-device-only -S -O2 -std=c++20 --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78
            --cuda-path=/nonexistent -nocudainc -nocudalib -ffp-contract=off "${ptx_INCLUDES}"
            -MD -MF ${ptx_OUTPUT}.d -MT ${ptx_OUTPUT} ${ptx_SOURCE} -o ${ptx_OUTPUT})
endfunction()
