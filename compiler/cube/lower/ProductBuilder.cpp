//===- ProductBuilder.cpp - The steps of a cube matmul --------------------===//

#include "compiler/cube/lower/ProductBuilder.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/cube/Chips.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

ProductBuilder::ProductBuilder(StatementOp statement, const Epilogue &epilogue)
    : PhaseBuilder(statement, cube::Unit::Cube), statement(statement),
      epilogue(epilogue), matmul(epilogue.matmul), plan(cube::planOf(matmul)),
      m(plan.getM()), k(plan.getK()), n(plan.getN()),
      sumType(sumTypeOf(matmul)) {
  setLoc(matmul.getLoc());
  phase->setLoc(getLoc());
  phase.setOneSlot(!plan.getDoubleBuffer());
}

Span ProductBuilder::blockAt(const LinearForm &number, const LinearForm &step,
                             const LinearForm &size) {
  LinearForm start = multiply(number, step);
  bool isEven =
      step.asConstant() && knownDivisor(size) % step.constantTerm() == 0;
  return {start,
          isEven && provablyAtMost(1, size) ? step : min(step, size - start)};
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
  bool isTransposed = block.pitchAlong(0) < block.pitchAlong(1);
  if (isTransposed)
    block.swapAxes(0, 1);
  Value source = view(block);
  Value l1 = isTransposed ? buffer(Space::L1, columns[1], rows[1], type)
                          : buffer(Space::L1, rows[1], columns[1], type);
  copy(source, {}, l1);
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

void ProductBuilder::store(Value sums, Access rows, const Span &columns) {
  rows.slice(1, columns.offset, columns.size);
  Value dest = view(rows);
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
  cube::FixpipeOp::create(*this, statement.getLoc(), sums, dest,
                          values({0, 0, rows.sizes[0], columns.size}),
                          statement.getAdds(), scale, offset, factor,
                          epilogue.relu);
}

} // namespace fractile
