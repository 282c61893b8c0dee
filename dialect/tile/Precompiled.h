//===- Precompiled.h - Upstream headers that every dialect parses ---------===//

#ifndef FRACTILE_DIALECT_TILE_PRECOMPILED_H
#define FRACTILE_DIALECT_TILE_PRECOMPILED_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

#endif // FRACTILE_DIALECT_TILE_PRECOMPILED_H
