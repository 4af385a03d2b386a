# Global, so that the tests can choose an instruction set through Highway.
find_package(hwy REQUIRED CONFIG GLOBAL)

shunt_layer(kernels SOURCES reduce.cpp)
target_link_libraries(shunt_kernels PRIVATE hwy::hwy)

# Tracking the scope of every inlined vector makes this file take five times as long to compile.
if(SHUNT_SANITIZERS MATCHES address)
  target_compile_options(shunt_kernels PRIVATE -fno-sanitize-address-use-after-scope)
endif()
