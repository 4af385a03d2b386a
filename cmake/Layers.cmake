include(${CMAKE_CURRENT_LIST_DIR}/Unity.cmake)

# shunt_layer(NAME [SOURCES ...] [PROTOS ...] [USES layer ...] [LINKS library ...])
#
# Makes the current folder the static library shunt_NAME, whose headers are included as "NAME/header.hpp". A layer's
# include path holds only itself and the layers that it uses, so an include against the order does not compile. It
# is built only if something uses it.
function(shunt_layer name)
  cmake_parse_arguments(layer "" "" "SOURCES;PROTOS;USES;LINKS" ${ARGN})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  set(generated ${PROJECT_BINARY_DIR}/generated/${name})
  file(MAKE_DIRECTORY ${view} ${generated}/${name})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)

  list(TRANSFORM layer_USES PREPEND -I${PROJECT_BINARY_DIR}/layers/ OUTPUT_VARIABLE imports)
  foreach(proto IN LISTS layer_PROTOS)
    cmake_path(GET proto STEM stem)
    set(outputs ${generated}/${name}/${stem}.pb.cc ${generated}/${name}/${stem}.pb.h)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${proto}
                       COMMAND protobuf::protoc -I ${view} ${imports} --cpp_out ${generated} ${name}/${proto})
    set_source_files_properties(${outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    list(APPEND layer_SOURCES ${outputs})
    list(APPEND layer_LINKS protobuf::libprotobuf)
  endforeach()

  set(scope INTERFACE)
  if(layer_SOURCES)
    set(scope PUBLIC)
    add_library(shunt_${name} STATIC EXCLUDE_FROM_ALL ${layer_SOURCES})
    shunt_unite_sources(shunt_${name})
  else()
    add_library(shunt_${name} INTERFACE)
  endif()
  list(TRANSFORM layer_USES PREPEND shunt_)
  target_include_directories(shunt_${name} ${scope} ${view} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(shunt_${name} SYSTEM ${scope} ${generated})
  target_link_libraries(shunt_${name} ${scope} ${layer_USES} ${layer_LINKS})
endfunction()
