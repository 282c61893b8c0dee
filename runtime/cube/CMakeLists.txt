add_subdirectory(isa)
# These three know nothing of each other.
add_subdirectory(emulate)
add_subdirectory(check)
add_subdirectory(timing)

fractile_library(FractileEmulator
  USES FractileCubeCheck FractileCubeEmulate FractileCubeTiming)
