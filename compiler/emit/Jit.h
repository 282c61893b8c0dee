//===- Jit.h - Loads objects into this process ------------------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_EMIT_JIT_H
#define FRACTILE_COMPILER_EMIT_JIT_H

#include "runtime/abi/Abi.h"

#include "llvm/Support/Error.h"

namespace llvm::orc {
class JITDylib;
} // namespace llvm::orc

namespace fractile {

/// The code of one kernel, unmapped on destruction. Callers serialise loading
/// and destruction.
class LoadedCode {
public:
  static llvm::Expected<std::unique_ptr<LoadedCode>>
  load(llvm::StringRef object);

  explicit LoadedCode(llvm::orc::JITDylib &library) : library(library) {}
  LoadedCode(const LoadedCode &) = delete;
  LoadedCode &operator=(const LoadedCode &) = delete;
  ~LoadedCode();

  runtime::Entry entry() const { return address; }

private:
  llvm::orc::JITDylib &library;
  runtime::Entry address = nullptr;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_EMIT_JIT_H
