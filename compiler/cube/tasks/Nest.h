//===- Nest.h - The loops whose iterations the cores share ------*- C++ -*-===//

#ifndef FRACTILE_COMPILER_CUBE_TASKS_NEST_H
#define FRACTILE_COMPILER_CUBE_TASKS_NEST_H

#include "compiler/builders/StatementBuilder.h"
#include "compiler/cube/Chips.h"

namespace fractile {

/// On the user's loops: why it is not parallel, or else nothing.
inline constexpr llvm::StringLiteral kWhySerialAttr = "cube.why_serial";

/// Whether `outer` is a parallel loop or a condition that does nothing but
/// `inner`.
bool doesOnly(mlir::Operation *outer, mlir::Operation *inner);

/// All those around `op`, innermost first, as far as the outermost loop.
llvm::SmallVector<mlir::Operation *> nestOf(mlir::Operation *op);

/// An estimate of the iterations of one loop, and of all those of the nest.
int64_t tripsOf(tile::LoopOp loop);
int64_t repeatsOf(mlir::Operation *op);

/// Whether a loop lies between `op` and its ancestor.
bool repeatsWithin(mlir::Operation *op, mlir::Operation *ancestor);

/// The greatest that a size can be, and at least 1.
int64_t boundOf(const LinearForm &size);

inline cube::TaskOp taskOf(mlir::Operation *op) {
  return op->getParentOfType<cube::TaskOp>();
}

inline LinearForm asIndex(IndexBuilder &builder, mlir::Value number) {
  return LinearForm::ofAtom(
      tile::IndexOp::create(builder, builder.getIndexType(), number));
}

/// Builds a scalar op that answers with an `i64`, and gives that as an index.
template <typename Op, typename... Arguments>
LinearForm ask(IndexBuilder &builder, Arguments... arguments) {
  return asIndex(builder,
                 Op::create(builder, builder.getI64Type(), arguments...));
}

/// An empty region for all the cores of one kind in a block.
cube::OnOp openRegion(IndexBuilder &builder, cube::Unit unit, int64_t lag);

/// The kind of core that an op of a task has been given to.
std::optional<cube::Unit> unitAround(mlir::Operation *op);

/// How far behind it runs there.
int64_t lagOf(mlir::Operation *op);

/// Builds loops over grids of tiles.
class NestBuilder : public StatementBuilder {
public:
  using StatementBuilder::StatementBuilder;

  /// The `number`th point of a grid, in row-major order.
  Forms pointAt(LinearForm number, const Forms &counts);

  /// The `number`th block of `step` in `size`.
  Span blockAt(const LinearForm &number, const LinearForm &step,
               const LinearForm &size);

  /// `size`, which is at most `most`, in a form that shows that at once.
  LinearForm capped(const LinearForm &size, int64_t most);

  /// Builds parallel loops over a grid, with a task inside, and goes on in
  /// that. Gives its point. The last two axes are taken in bands of `band`
  /// rows, column by column, so that the tiles in flight share their operands
  /// in L2.
  Forms openTask(const Forms &counts, cube::Unit unit, int64_t band = 1);

  cube::TaskOp task;

private:
  LinearForm openLoop(const LinearForm &count);
};

/// The band in which `cores` tiles of this shape at a time read the least.
int64_t bandFor(int64_t cores, int64_t height, int64_t width);

} // namespace fractile

#endif // FRACTILE_COMPILER_CUBE_TASKS_NEST_H
