fractile_layer(Analysis USES FractileTileDialect
  LINKS fmt::fmt-header-only MLIRSCFDialect)
