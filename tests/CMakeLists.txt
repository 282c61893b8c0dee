find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(fractile-unit-tests ${sources})
target_precompile_headers(fractile-unit-tests PRIVATE <gtest/gtest.h>)
target_link_libraries(fractile-unit-tests PRIVATE FractileDriver
  GTest::gtest_main)

# The same, less those that need the compiler, for ThreadSanitizer.
list(FILTER sources EXCLUDE REGEX "(Bounds|Cpus|Sharing)Test")
add_executable(fractile-runtime-tests EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fractile-runtime-tests PRIVATE FractileExport
  GTest::gtest_main)

configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)
