# Global, so that the tests can choose an instruction set through Highway.
find_package(hwy REQUIRED CONFIG GLOBAL)

shunt_layer(kernels SOURCES attention.cpp exponent_code.cpp lossy.cpp quantise.cpp reduce.cpp USES wire)
# Highway compiles each of these several times over, by including it.
set_source_files_properties(exponent_code.cpp quantise.cpp reduce.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Sums of narrow floats are bound by arithmetic. The sanitizers see the same source through the other instruction sets.
if(NOT SHUNT_SANITIZERS)
  set_source_files_properties(reduce.cpp PROPERTIES COMPILE_DEFINITIONS SHUNT_WITH_AVX512)
endif()
target_link_libraries(shunt_kernels PRIVATE hwy::hwy)

# Vectors must be inlined to run at any speed, and tracking their scopes makes this file take five times as long to compile.
if(SHUNT_SANITIZERS MATCHES address)
  target_compile_options(shunt_kernels PRIVATE -O1 -fno-sanitize-address-use-after-scope)
endif()
