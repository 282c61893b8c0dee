fractile_library(FractileOs
  LINKS fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
# For Confine.cpp, which no exported library uses.
target_link_options(FractileOs INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
