fractile_tablegen(FractileCpuIncGen CpuOps.td
  CpuDialect.h.inc "-gen-dialect-decls -dialect=cpu"
  CpuDialect.cpp.inc "-gen-dialect-defs -dialect=cpu"
  CpuEnums.h.inc -gen-enum-decls
  CpuEnums.cpp.inc -gen-enum-defs
  CpuAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=cpu"
  CpuAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=cpu"
  CpuOps.h.inc -gen-op-decls
  CpuOps.cpp.inc -gen-op-defs
  cpu.md "-gen-dialect-doc -dialect=cpu")

fractile_library(FractileCpuDialect USES FractileTileDialect)
add_dependencies(FractileCpuDialect FractileCpuIncGen)
target_precompile_headers(FractileCpuDialect REUSE_FROM FractileTileDialect)
