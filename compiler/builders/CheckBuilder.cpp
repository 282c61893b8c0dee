//===- CheckBuilder.cpp - Builds run-time checks --------------------------===//

#include "compiler/builders/CheckBuilder.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace fractile {

using namespace tile;

void CheckBuilder::requireEqual(const LinearForm &a, const LinearForm &b,
                                StringRef message) {
  require(Fault::Shape, createOrFold<arith::AndIOp>(atMost(a, b), atMost(b, a)),
          message, {a, b});
}

void CheckBuilder::require(Fault fault, Value condition, StringRef message,
                           ArrayRef<LinearForm> shown) {
  if (matchPattern(condition, m_One()))
    return;
  SmallVector<Value> values = llvm::map_to_vector(
      shown, [&](const LinearForm &form) { return value(form); });
  CheckOp::create(*this, fault, condition, message, values);
}

} // namespace fractile
