find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS
  module/Dispatcher.cpp
  module/Export.cpp
  module/Gil.cpp
  module/Hooks.cpp
  module/Keys.cpp
  module/Model.cpp
  module/Module.cpp
  module/Results.cpp
  module/Scalars.cpp
  module/Tensors.cpp
  module/Torch.cpp
  module/Tuning.cpp
  module/Watcher.cpp)
target_precompile_headers(_core PRIVATE <pybind11/numpy.h> <pybind11/stl.h>)
target_link_libraries(_core PRIVATE FractileDriver)
# Another library in the process may bring its own LLVM and MLIR.
target_link_options(_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/module/exports.map)
install(TARGETS _core LIBRARY DESTINATION fractile)
