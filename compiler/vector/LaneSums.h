//===- LaneSums.h - Adds up the lanes of many vectors at once -------------===//

#ifndef FRACTILE_COMPILER_VECTOR_LANESUMS_H
#define FRACTILE_COMPILER_VECTOR_LANESUMS_H

#include "compiler/vector/VectorBuilder.h"

namespace fractile {

/// The totals of some vectors. Each is added up in the same order however many
/// there are, and they share the shuffles: two for each, not one for each
/// halving.
class LaneSums {
public:
  LaneSums(VectorBuilder &builder, llvm::ArrayRef<mlir::Value> vectors,
           tile::Function function = tile::Function::Add,
           bool isUnsigned = false);

  /// The totals from `first` on, in the lanes in use. They are a constant
  /// count.
  mlir::Value take(int64_t first, const Lanes &lanes);

private:
  struct Part {
    mlir::Value vector;
    /// The total that each lane belongs to.
    llvm::SmallVector<int64_t, 16> owners;
  };

  /// Each total has `span` neighbouring lanes, and half as many in the result.
  Part merge(const Part &a, const Part &b, int64_t span);

  VectorBuilder &builder;
  tile::Function function;
  bool isUnsigned;
  llvm::SmallVector<Part> parts;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_LANESUMS_H
