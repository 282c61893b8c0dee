fractile_table(Tile_FunctionNames runtime/abi/Functions.def)
fractile_tablegen(FractileTileIncGen TileOps.td
  TileDialect.h.inc -gen-dialect-decls
  TileDialect.cpp.inc -gen-dialect-defs
  TileEnums.h.inc -gen-enum-decls
  TileEnums.cpp.inc -gen-enum-defs
  TileAttrs.h.inc -gen-attrdef-decls
  TileAttrs.cpp.inc -gen-attrdef-defs
  TileTypes.h.inc -gen-typedef-decls
  TileTypes.cpp.inc -gen-typedef-defs
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs
  tile.md -gen-dialect-doc)
fractile_tablegen(FractileTileInterfacesIncGen TileInterfaces.td
  TileAttrInterfaces.h.inc "-gen-attr-interface-decls"
  TileAttrInterfaces.cpp.inc "-gen-attr-interface-defs"
  TileOpInterfaces.h.inc -gen-op-interface-decls
  TileOpInterfaces.cpp.inc -gen-op-interface-defs)

fractile_library(FractileTileDialect USES FractileAbi
  LINKS FractileMLIR MLIRArithDialect MLIRFuncDialect MLIRIR MLIRViewLikeInterface)
add_dependencies(FractileTileDialect FractileTileIncGen FractileTileInterfacesIncGen)
target_precompile_headers(FractileTileDialect PRIVATE Precompiled.h)
