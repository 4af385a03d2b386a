find_package(pugixml REQUIRED)
shunt_layer(document
  SOURCES file.cpp json_reader.cpp parse_json.cpp print_json.cpp unicode.cpp xml.cpp
  USES base
  LINKS protobuf::libprotobuf pugixml::pugixml)
