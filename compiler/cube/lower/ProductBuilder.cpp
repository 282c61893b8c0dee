//===- ProductBuilder.cpp - The steps of a cube matmul --------------------===//

#include "compiler/cube/lower/ProductBuilder.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Chips.h"
#include "compiler/cube/lower/Drain.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

ProductBuilder::ProductBuilder(StatementOp statement, const Epilogue &epilogue)
    : CoreBuilder(statement, cube::Unit::Cube), statement(statement),
      epilogue(epilogue), matmul(epilogue.matmul), plan(cube::planOf(matmul)),
      m(plan.getM()), k(plan.getK()), n(plan.getN()),
      sumType(sumTypeOf(matmul)) {
  setLoc(matmul.getLoc());
}

void ProductBuilder::forEachProduct(const Forms &counts,
                                    function_ref<void(const Forms &)> body) {
  forEachItem(
      counts,
      [&](const Forms &point) {
        if (!plan.getDoubleBuffer())
          task.setOneSlot(true);
        body(point);
      },
      bandFor(chip.cubeCores, m[1], n[1]));
}

void ProductBuilder::weighProduct(const LinearForm &rows,
                                  const LinearForm &depth,
                                  const LinearForm &columns) {
  // Its fractals of sums, and about what loading each row and column adds.
  LinearForm high = ceilDivide(max(rows, 0), 16);
  LinearForm wide = ceilDivide(max(columns, 0), 16);
  weigh(multiply(max(multiply(high, wide), (high + wide) * 4),
                 ceilDivide(max(depth, 0), 16) + 8));
}

void ProductBuilder::forEachStep(const LinearForm &size, int64_t step,
                                 function_ref<void(const Span &)> body) {
  loop(max(ceilDivide(size, step), 1), [&](const LinearForm &number) {
    body({number * step, min(step, size - number * step)});
  });
}

void ProductBuilder::forEachTile(const LinearForm &rows,
                                 const LinearForm &columns,
                                 function_ref<void(const Block2D &)> body) {
  forEachBlock(
      rows, m[0], [&](const LinearForm &top, const LinearForm &height) {
        forEachBlock(columns, n[0],
                     [&](const LinearForm &left, const LinearForm &width) {
                       body({{{top, height}, {left, width}}});
                     });
      });
}

ProductBuilder::Loader ProductBuilder::stage(Access block, Space l0) {
  bool isLeft = l0 == Space::L0A;
  ArrayRef<int64_t> rows = isLeft ? m : k;
  ArrayRef<int64_t> columns = isLeft ? k : n;
  Type type = block.elementType();
  if (isLeft ? plan.getLhsBypass() : plan.getRhsBypass())
    return [=, this](const Block2D &part) {
      Value dest = buffer(l0, rows[0], columns[0], type);
      Access source = block;
      for (unsigned axis : {0, 1})
        source.slice(axis, part[axis].offset, part[axis].size);
      copy(view(source), {}, dest);
      return dest;
    };

  // L1 holds it as it is stored in GM, which may be transposed.
  std::optional<Home> home = Home::of(block.root);
  bool isTransposed = home ? home->isTransposed(block)
                           : block.pitchAlong(0) < block.pitchAlong(1);
  if (isTransposed)
    block.swapAxes(0, 1);
  Value l1;
  if (home) {
    l1 = from(home->buffer, home->cornerOf(block));
  } else {
    Value source = view(block);
    l1 = isTransposed ? buffer(Space::L1, columns[1], rows[1], type)
                      : buffer(Space::L1, rows[1], columns[1], type);
    copy(source, {}, l1);
  }
  return [=, this](Block2D part) {
    Value dest = buffer(l0, rows[0], columns[0], type);
    if (isTransposed)
      std::swap(part[0], part[1]);
    copy(l1, {part[0].offset, part[1].offset, part[0].size, part[1].size}, dest,
         isTransposed);
    return dest;
  };
}

void ProductBuilder::loadRow(Value tile, const Span &columns, Value table) {
  copy(slice(tile, {{0, 1}, columns}), {}, table);
}

void ProductBuilder::multiplyTile(const Step &step, const Block2D &tile,
                                  Value sums, const Forms &origin) {
  Value bias;
  if (epilogue.bias) {
    bias = buffer(Space::BT, 1, n[0], sumType);
    when(atMost(step.earlier, 0), [&] {
      loadRow(epilogue.bias, {step.left + tile[1].offset, tile[1].size}, bias);
    });
  }
  forEachStep(step.depth, k[0], [&](const Span &depth) {
    Value a = step.lhs({tile[0], depth});
    Value b = step.rhs({depth, tile[1]});
    cube::MmadOp::create(*this, a, b, sums, value(origin[0]), value(origin[1]),
                         value(tile[0].size), value(depth.size),
                         value(tile[1].size),
                         atMost(1, step.earlier + depth.offset), bias);
  });
}

void ProductBuilder::store(Value sums, function_ref<void(Access &)> toRows,
                           const Span &columns, const LinearForm &top) {
  auto toBlock = [&](Access &access) {
    toRows(access);
    access.slice(1, columns.offset, columns.size);
  };
  auto inFb = [&](Value row) -> Value {
    if (!row)
      return {};
    Value table = buffer(Space::FB, 1, n[1], getF32Type());
    loadRow(row, columns, table);
    return table;
  };
  Value scale = inFb(epilogue.scale);
  Value offset = inFb(epilogue.offset);
  FloatAttr factor =
      epilogue.factor
          ? getF32FloatAttr(epilogue.factor.getValue().convertToFloat())
          : nullptr;
  Location loc = getLoc();
  setLoc(statement.getLoc());
  Drain drain{sums,   top,    statement.getAdds(), scale,
              offset, factor, epilogue.relu};
  if (chip.hasFixpipe()) {
    Access dest = Access::of(statement.getDest());
    toBlock(dest);
    drain.into(*this, dest);
  } else {
    drain.throughUb(*this, statement, toBlock);
  }
  setLoc(loc);
}

} // namespace fractile
