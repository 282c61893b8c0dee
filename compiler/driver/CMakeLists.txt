fractile_layer(Driver
  USES FractileCpu FractileCube FractileEmit FractileExport LINKS MLIRParser)
