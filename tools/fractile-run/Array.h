//===- Array.h - Tensors that the tool owns ---------------------*- C++ -*-===//

#ifndef FRACTILE_TOOLS_FRACTILE_RUN_ARRAY_H
#define FRACTILE_TOOLS_FRACTILE_RUN_ARRAY_H

#include "runtime/launch/Launch.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace fractile {

/// Memory in the layout of a kernel's parameter.
class Array {
public:
  /// Zeroed memory. Strides that the kernel leaves open become the tightest.
  static llvm::Expected<Array> forParameter(runtime::Parameter parameter,
                                            int64_t dynamicSize);
  static Array ofResult(std::string name, const runtime::Result &type,
                        runtime::NewArray result);

  const runtime::Parameter &parameter() const { return layout; }
  std::vector<int64_t> shape() const;
  runtime::Argument argument() const;

  /// Visits the elements with the last index changing fastest, or the first.
  void forEachElement(llvm::function_ref<void(std::byte *)> visit,
                      bool columnMajor = false) const;

  void fill(llvm::function_ref<int64_t()> next);

  /// A heading, then one line for each row.
  void print(llvm::raw_ostream &out) const;

private:
  runtime::Parameter layout;
  runtime::Memory memory;
  std::byte *origin = nullptr;
};

} // namespace fractile

#endif // FRACTILE_TOOLS_FRACTILE_RUN_ARRAY_H
