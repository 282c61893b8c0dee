file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(FractileRuntime STATIC ${sources})
target_link_libraries(FractileRuntime PUBLIC fmt::fmt-header-only
  Threads::Threads ${CMAKE_DL_LIBS})
# For os/Confine.cpp, which no exported library uses.
target_link_options(FractileRuntime INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)

# An exported library links the archive. One for another architecture is built
# from the sources, which need fmt's headers.
get_target_property(fmt_folders fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
find_path(FRACTILE_FMT_FOLDER fmt/format.h HINTS ${fmt_folders} REQUIRED)
install(TARGETS FractileRuntime ARCHIVE DESTINATION fractile/sdk)
install(DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} ${FRACTILE_FMT_FOLDER}/fmt
        DESTINATION fractile/sdk
        FILES_MATCHING PATTERN *.h PATTERN *.cpp
        REGEX "/(cube/.*|os/Confine.)cpp$" EXCLUDE)
