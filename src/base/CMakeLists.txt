shunt_layer(base
  SOURCES address.cpp descriptor.cpp hash.cpp interfaces.cpp log.cpp settings.cpp socket.cpp text.cpp
  LINKS fmt::fmt Threads::Threads)
target_link_libraries(shunt_base PRIVATE spdlog::spdlog PkgConfig::xxhash)
target_compile_definitions(shunt_base PUBLIC SHUNT_VERSION="${PROJECT_VERSION}")
