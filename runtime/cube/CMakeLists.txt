add_subdirectory(isa)
# These four know nothing of each other.
add_subdirectory(emulate)
add_subdirectory(scalar)
add_subdirectory(check)
add_subdirectory(timing)

fractile_library(FractileEmulator
  USES FractileCubeCheck FractileCubeEmulate FractileCubeScalar FractileCubeTiming)
