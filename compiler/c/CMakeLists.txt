fractile_layer(C USES FractileCpu FractileEmit)
