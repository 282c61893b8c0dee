fractile_table(Cube_PipeNames runtime/cube/isa/Pipes.def)
fractile_table(Cube_SpaceNames runtime/cube/isa/Spaces.def)
fractile_table(Cube_UnitNames runtime/cube/isa/Units.def)
fractile_tablegen(FractileCubeIncGen CubeOps.td
  CubeDialect.h.inc "-gen-dialect-decls -dialect=cube"
  CubeDialect.cpp.inc "-gen-dialect-defs -dialect=cube"
  CubeEnums.h.inc -gen-enum-decls
  CubeEnums.cpp.inc -gen-enum-defs
  CubeAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=cube"
  CubeAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=cube"
  CubeTypes.h.inc "-gen-typedef-decls -typedefs-dialect=cube"
  CubeTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=cube"
  CubeOps.h.inc -gen-op-decls
  CubeOps.cpp.inc -gen-op-defs
  cube.md "-gen-dialect-doc -dialect=cube")

fractile_library(FractileCubeDialect USES FractileCubeIsa FractileTileDialect)
add_dependencies(FractileCubeDialect FractileCubeIncGen)
target_precompile_headers(FractileCubeDialect PRIVATE ../tile/Precompiled.h)
