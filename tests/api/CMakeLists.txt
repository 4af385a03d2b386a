file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
shunt_test(api SOURCES trial.cpp ${sources} LINKS shunt)
