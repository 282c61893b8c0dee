//===- Drain.cpp - The ways out of L0C ------------------------------------===//

#include "compiler/cube/lower/Drain.h"

#include "compiler/analysis/Collect.h"
#include "compiler/cube/tasks/Homes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

void Drain::into(CoreBuilder &builder, const Access &dest) const {
  auto fixpipe = [&](const Span &rows, Value to) {
    cube::FixpipeOp::create(
        builder, sums, to,
        builder.values({top + rows.offset, 0, rows.size, dest.sizes[1]}), adds,
        scale, offset, factor, relu);
  };
  std::optional<Home> home = Home::of(dest.root);
  if (!home || home->space() == Space::L1) {
    fixpipe({0, dest.sizes[0]},
            home ? builder.from(home->buffer, home->cornerOf(dest))
                 : builder.view(dest));
    return;
  }
  // Each vector core gets the rows of its half.
  auto [first, left] = home->cornerOf(dest);
  int64_t height = home->buffer.getType().getRows();
  for (int64_t half : llvm::seq(runtime::cube::kHalvesOfBlock)) {
    Span rows = builder.between(half * height - first,
                                (half + 1) * height - first, 1, dest.sizes[0]);
    builder.when(builder.atMost(1, rows.size), [&] {
      fixpipe(rows, builder.from(home->buffer,
                                 {first + rows.offset - half * height, left},
                                 builder.getI64IntegerAttr(half)));
    });
  }
}

/// A tile in UB for a piece of the sums. All those of a task lie just after the
/// tiles that it keeps.
static Value stageInUb(CoreBuilder &builder, const Forms &sizes, Type type) {
  using runtime::cube::kFractalRows;
  constexpr int64_t mostColumns = 256;
  constexpr int64_t mostBytes = 64 << 10;
  int64_t address = 0;
  for (cube::AllocOp alloc : collect<cube::AllocOp>(builder.task))
    if (alloc.getKept() && alloc.getType().getSpace() == Space::UB)
      address = std::max(address,
                         static_cast<int64_t>(alloc.getAddress().value_or(0)) +
                             alloc.getBytes());
  int64_t room = std::min(
      mostBytes, (builder.chip.bytes[toRuntime(Space::UB)] - address) / 2);
  auto fractals = [&](unsigned axis) {
    return llvm::divideCeilSigned(boundOf(sizes[axis]), kFractalRows);
  };
  int64_t columns = std::min(fractals(1) * kFractalRows, mostColumns);
  int64_t pieces = llvm::divideCeilSigned(
      fractals(0), std::max<int64_t>(room / (4 * columns * kFractalRows), 1));
  int64_t rows = llvm::divideCeilSigned(fractals(0), pieces) * kFractalRows;

  Value tile = builder.alloc({rows, columns}, type);
  auto buffer = Home::keep(tile, bufferFor(Space::UB, rows, columns, type), 1,
                           {columns, 1})
                    .buffer.getDefiningOp<cube::AllocOp>();
  buffer.setAddress(address);
  buffer.setPitch(buffer.getType().getBytes());
  buffer.setKept(false);
  return tile;
}

void Drain::throughUb(CoreBuilder &builder, StatementOp statement,
                      function_ref<void(Access &)> toBlock) const {
  Access dest = Access::of(statement.getDest());
  toBlock(dest);
  cube::BufferType held = cast<cube::BufferType>(sums.getType());
  Value staged = stageInUb(builder,
                           {builder.min(dest.sizes[0], held.getRows()),
                            builder.min(dest.sizes[1], held.getColumns())},
                           held.getElementType());
  ArrayRef<int64_t> most = typeOf(staged).getShape();
  auto finish = [&](const Span &rows, const Span &columns) {
    builder.copy(sums,
                 {top + rows.offset, columns.offset, rows.size, columns.size},
                 Home::of(staged).value().buffer);
    Value piece =
        builder.corner(staged, {builder.capped(rows.size, most[0]),
                                builder.capped(columns.size, most[1])});
    auto toPiece = [&](Access &access, const Axes &) {
      if (std::optional<Home> home = Home::of(access.root);
          home && home->space() == Space::L0C) {
        access = Access::of(piece);
        return;
      }
      toBlock(access);
      access.slice(0, rows.offset, sizesOf(piece)[0]);
      access.slice(1, columns.offset, sizesOf(piece)[1]);
    };
    MatmulOp matmul = statement.getMatmul();
    Value source = builder.rebuild(
        statement.getSource(),
        {.edit = toPiece,
         .product =
             matmul ? builder.rounded(piece, matmul.getType().getElementType())
                    : Value()});
    builder
        .assign(source, builder.rebuild(statement.getDest(), {toPiece}),
                statement)
        .setAdds(adds);
  };
  builder.forEachBlock(dest.sizes[0], most[0],
                       [&](const LinearForm &row, const LinearForm &height) {
                         builder.forEachBlock(dest.sizes[1], most[1],
                                              [&](const LinearForm &column,
                                                  const LinearForm &width) {
                                                finish({row, height},
                                                       {column, width});
                                              });
                       });
}

} // namespace fractile
