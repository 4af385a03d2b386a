# Global, so that the tests can choose an instruction set through Highway.
find_package(hwy REQUIRED CONFIG GLOBAL)

shunt_layer(kernels SOURCES reduce.cpp)
target_link_libraries(shunt_kernels PRIVATE hwy::hwy)
