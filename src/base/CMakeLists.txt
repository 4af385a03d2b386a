shunt_layer(base
  SOURCES address.cpp copy.cpp descriptor.cpp hash.cpp interfaces.cpp log.cpp module.cpp other_process.cpp rdma_ports.cpp
          settings.cpp socket.cpp sysfs.cpp text.cpp
  LINKS fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(shunt_base PRIVATE spdlog::spdlog PkgConfig::xxhash)
target_compile_definitions(shunt_base PUBLIC SHUNT_VERSION="${PROJECT_VERSION}")
