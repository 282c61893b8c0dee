add_subdirectory(abi)
add_subdirectory(os)
add_subdirectory(threads)
add_subdirectory(launch)
add_subdirectory(model)
add_subdirectory(cube)
add_subdirectory(export)

# An exported library links all of that, as one archive. One for another
# architecture is built from the sources, which need fmt's headers.
add_library(FractileRuntime STATIC)
foreach(part Os Threads Launch Model CubeEmulate CubeScalar CubeCheck CubeTiming Emulator Export)
  target_sources(FractileRuntime PRIVATE $<TARGET_OBJECTS:Fractile${part}>)
endforeach()
set_target_properties(FractileRuntime PROPERTIES LINKER_LANGUAGE CXX)
get_target_property(fmt_folders fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
find_path(FRACTILE_FMT_FOLDER fmt/format.h HINTS ${fmt_folders} REQUIRED)
install(TARGETS FractileRuntime ARCHIVE DESTINATION fractile/sdk)
install(DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} ${FRACTILE_FMT_FOLDER}/fmt
        DESTINATION fractile/sdk
        FILES_MATCHING PATTERN *.h PATTERN *.cpp PATTERN *.def
        REGEX "/(cube/.*|export/ServeCube.|os/(BuildId|Confine).)cpp$" EXCLUDE)
