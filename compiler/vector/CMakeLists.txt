fractile_layer(Vector USES FractileTarget LINKS MLIRVectorDialect)
