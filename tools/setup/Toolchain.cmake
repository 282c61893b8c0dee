# Finds MLIR 22, and turns on ccache and lld where they exist.

find_package(MLIR CONFIG QUIET HINTS $ENV{MLIR_DIR} $ENV{CONDA_PREFIX}
             /usr/lib/llvm-22)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "Fractile needs MLIR 22. On Debian, install libmlir-22-dev, mlir-22-tools, "
    "llvm-22-dev and libfmt-dev; with conda, install mlir=22, llvmdev=22 and "
    "fmt from conda-forge; or set MLIR_DIR to the folder of MLIRConfig.cmake.")
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_program(FRACTILE_CCACHE ccache)
if(FRACTILE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${FRACTILE_CCACHE})
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld FRACTILE_HAS_LLD)
if(FRACTILE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# What every target that includes MLIR's headers needs.
add_library(FractileMLIR INTERFACE)
target_include_directories(FractileMLIR SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS}
                                                         ${MLIR_INCLUDE_DIRS})

# LLVM is linked statically, so the package runs where none is installed and
# never meets another library's copy. MLIR's archives ask for the shared one.
llvm_map_components_to_libnames(fractile_llvm OrcJIT Passes
  X86CodeGen X86AsmParser AArch64CodeGen AArch64AsmParser FrontendOpenMP)
target_link_libraries(FractileMLIR INTERFACE ${fractile_llvm})
foreach(library IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
  if("LLVM" IN_LIST needs)
    list(TRANSFORM needs REPLACE "^LLVM$" FractileMLIR)
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")
  endif()
endforeach()

# fractile_tablegen(<target> <file.td> <output> <generator> [...]) runs
# mlir-tblgen once for each pair of output and generator flags.
function(fractile_tablegen target source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags} EXTRA_INCLUDES ${PROJECT_SOURCE_DIR}
                  ${PROJECT_BINARY_DIR} ${MLIR_INCLUDE_DIRS})
  endwhile()
  add_public_tablegen_target(${target})
endfunction()
