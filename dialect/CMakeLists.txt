add_subdirectory(tile)

add_library(FractileDialects STATIC
  tile/TileAttrs.cpp
  tile/TileDialect.cpp
  tile/TileFolders.cpp
  tile/TileOps.cpp
  tile/TileVerifiers.cpp)
add_dependencies(FractileDialects FractileTileIncGen)
target_precompile_headers(FractileDialects PRIVATE Precompiled.h)
target_link_libraries(FractileDialects PUBLIC FractileMLIR MLIRArithDialect
  MLIRFuncDialect MLIRIR MLIRViewLikeInterface)
