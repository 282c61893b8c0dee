//===- Fault.h - A program that the chip would get wrong --------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_FAULT_H
#define FRACTILE_RUNTIME_CUBE_ISA_FAULT_H

#include "runtime/cube/isa/Instructions.h"

#include <fmt/format.h>

namespace fractile::runtime::cube {

/// Thrown inside the emulator, and caught before it returns to generated code.
struct Fault {
  Site site;
  std::string message;
};

inline std::string describe(const Site &site) {
  return fmt::format("{}:{}", site.file, site.line);
}

inline std::string describe(const Flag &flag) {
  return fmt::format("flag {} from {} to {}", flag.id, kPipeNames[flag.from],
                     kPipeNames[flag.to]);
}

inline std::string describe(const CrossFlag &flag) {
  return fmt::format("cross-core flag {}", flag.id);
}

inline std::string describe(const Core &core) {
  return fmt::format("{} core {}", core.unit == Unit::Cube ? "cube" : "vector",
                     core.number);
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_FAULT_H
