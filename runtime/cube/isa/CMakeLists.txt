fractile_library(FractileCubeIsa USES FractileAbi LINKS fmt::fmt-header-only)
