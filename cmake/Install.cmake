# Installs libshunt.so, the headers, a CMake package and a pkg-config file. All of them still work after the prefix is
# moved. The command and the plugins install themselves.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Shunt)
set(staging ${PROJECT_BINARY_DIR}/package)

target_compile_features(shunt PUBLIC cxx_std_20)
install(TARGETS shunt EXPORT Shunt)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/shunt TYPE INCLUDE)

# The library's dependencies are all private, so the exported target is the whole package.
install(EXPORT Shunt NAMESPACE Shunt:: FILE ShuntConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${staging}/ShuntConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${staging}/ShuntConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/shunt.pc.in ${staging}/shunt.pc @ONLY)
install(FILES ${staging}/shunt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
