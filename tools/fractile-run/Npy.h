//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//
//
// The format has no name for bf16; `ml_dtypes` saves it as two raw bytes, and
// so do we.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_TOOLS_FRACTILE_RUN_NPY_H
#define FRACTILE_TOOLS_FRACTILE_RUN_NPY_H

#include "tools/fractile-run/Array.h"

namespace fractile {

/// Fills `array` from a file of its dtype and shape.
llvm::Error readNpy(llvm::StringRef path, Array &array);

llvm::Error writeNpy(llvm::StringRef path, const Array &array);

} // namespace fractile

#endif // FRACTILE_TOOLS_FRACTILE_RUN_NPY_H
