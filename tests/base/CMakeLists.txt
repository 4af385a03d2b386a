shunt_test(base SOURCES address_test.cpp copy_test.cpp settings_test.cpp socket_test.cpp text_test.cpp LINKS shunt_base)
