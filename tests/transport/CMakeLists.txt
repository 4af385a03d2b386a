shunt_test(transport SOURCES conformance_test.cpp multiplexer_test.cpp LINKS shunt_link)
