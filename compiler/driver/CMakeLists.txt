fractile_layer(Driver
  USES FractileC FractileCpu FractileCube FractileEmit FractileExport LINKS MLIRParser)
