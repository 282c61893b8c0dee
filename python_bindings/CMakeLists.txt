find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
fractile_compile_by_folder(_core)
target_link_libraries(_core PRIVATE FractileDriver)
# Another library in the process may bring its own LLVM and MLIR.
target_link_options(_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/module/exports.map)
install(TARGETS _core LIBRARY DESTINATION fractile)
