fractile_layer(Transform USES FractileTarget LINKS MLIRTransforms)
