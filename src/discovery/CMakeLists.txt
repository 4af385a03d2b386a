# Only the offline program links this, so that libshunt.so never needs hwloc.
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.5)
shunt_layer(discovery
  SOURCES discover.cpp sysfs.cpp
  USES fabric
  LINKS PkgConfig::hwloc)
