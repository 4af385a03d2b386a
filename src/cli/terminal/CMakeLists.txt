shunt_layer(terminal SOURCES json.cpp words.cpp USES document)
