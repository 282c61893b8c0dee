add_subdirectory(cube)
add_subdirectory(tile)

add_library(FractileDialects STATIC
  cube/CubeDialect.cpp
  cube/CubeVerifiers.cpp
  tile/TileAttrs.cpp
  tile/TileDialect.cpp
  tile/TileFolders.cpp
  tile/TileOps.cpp
  tile/TileVerifiers.cpp)
add_dependencies(FractileDialects FractileCubeIncGen FractileTileIncGen)
target_precompile_headers(FractileDialects PRIVATE Precompiled.h)
target_link_libraries(FractileDialects PUBLIC FractileMLIR MLIRArithDialect
  MLIRFuncDialect MLIRIR MLIRViewLikeInterface)
