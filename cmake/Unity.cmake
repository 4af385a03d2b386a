# Most of a file's time goes to parsing and instantiating the same library templates as its neighbours', and more so
# under a sanitizer. So files are compiled in batches.
option(SHUNT_UNITY "Compile tests in batches, and under a sanitizer all sources" ON)

# shunt_unite_tests(TARGET)
#
# Compiles the target's sources in batches in every build.
function(shunt_unite_tests target)
  if(NOT SHUNT_UNITY)
    return()
  endif()
  set(launcher ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile-batch ${CMAKE_CXX_COMPILER_LAUNCHER})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16
                                             CXX_COMPILER_LAUNCHER "${launcher}")
  # In a batch these two would be about names that the files do not really share. The release build keeps the first.
  if(SHUNT_SANITIZERS)
    target_compile_options(${target} PRIVATE -Wno-shadow)
  endif()
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# shunt_unite_sources(TARGET)
#
# Does so only under a sanitizer. The release build keeps the product's files apart, so it finds missing includes.
function(shunt_unite_sources target)
  if(SHUNT_SANITIZERS)
    shunt_unite_tests(${target})
  endif()
endfunction()
