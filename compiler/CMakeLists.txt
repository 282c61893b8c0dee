# fractile_layer(<Name> ...) makes the library Fractile<Name> of the current
# folder, with its passes if it has a Passes.td.
function(fractile_layer name)
  fractile_library(Fractile${name} ${ARGN})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/Passes.td)
    fractile_tablegen(Fractile${name}PassesIncGen Passes.td
                      Passes.h.inc "-gen-pass-decls -name=${name}")
    add_dependencies(Fractile${name} Fractile${name}PassesIncGen)
  endif()
endfunction()

foreach(folder analysis builders target transforms vector cpu cube emit c driver)
  add_subdirectory(${folder})
endforeach()

# They all share one precompiled header, so all compile with the same flags.
target_precompile_headers(FractileAnalysis PRIVATE analysis/Precompiled.h)
foreach(name Builders Target Transform Vector Cpu Cube Emit C Driver)
  target_precompile_headers(Fractile${name} REUSE_FROM FractileAnalysis)
endforeach()
