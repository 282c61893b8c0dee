fractile_tablegen(FractileCubeIncGen CubeOps.td
  CubeDialect.h.inc "-gen-dialect-decls -dialect=cube"
  CubeDialect.cpp.inc "-gen-dialect-defs -dialect=cube"
  CubeEnums.h.inc -gen-enum-decls
  CubeEnums.cpp.inc -gen-enum-defs
  CubeTypes.h.inc "-gen-typedef-decls -typedefs-dialect=cube"
  CubeTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=cube"
  CubeOps.h.inc -gen-op-decls
  CubeOps.cpp.inc -gen-op-defs
  cube.md "-gen-dialect-doc -dialect=cube")
