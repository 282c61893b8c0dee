cmake_minimum_required(VERSION 3.26)
project(fractile LANGUAGES C CXX)

option(FRACTILE_BUILD_TESTS "Build the GoogleTest and lit suites" OFF)

set(FRACTILE_SANITIZE "" CACHE STRING "Sanitizers, for a build without Python")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(tools/setup/Toolchain.cmake)
include(tools/setup/Layers.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -ffunction-sections
                    -fdata-sections)
# The disk cache is keyed on the build id.
add_link_options(LINKER:--build-id=sha1 LINKER:--gc-sections LINKER:--as-needed)
if(FRACTILE_SANITIZE)
  # Generated code has no signature to check, and LLVM has no type information.
  add_compile_options(-fsanitize=${FRACTILE_SANITIZE} -fno-sanitize-recover=all
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function> -fno-sanitize=vptr -O1 -g1)
  add_link_options(-fsanitize=${FRACTILE_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})
# Generated code is not ours to warn about.
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

add_subdirectory(runtime)
add_subdirectory(dialect)
add_subdirectory(compiler)
if(NOT FRACTILE_SANITIZE)
  add_subdirectory(python_bindings)
endif()
add_subdirectory(tools)
if(FRACTILE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
