//===- Problem.cpp - Describes a matmul to the planner --------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ranges.h"
#include "compiler/builders/Pieces.h"
#include "compiler/cpu/matmul/Packs.h"
#include "compiler/cpu/matmul/Planner.h"
#include "compiler/cpu/matmul/Scales.h"

using namespace mlir;

namespace fractile {

using namespace tile;

static Problem::Extent describeExtent(const LinearForm &size) {
  int64_t most = guessSize(size);
  if (size.asConstant() && most > 0)
    return {most, true, most};
  return {std::clamp<int64_t>(most, 1, kMaxElements), false,
          std::max<int64_t>(knownDivisor(size), 1),
          lowerBound(size).value_or(0)};
}

/// Whether all the memory behind `tile` is contiguous along `axis`, in runs of
/// at least `run`.
static bool runsAlong(Value tile, unsigned axis, int64_t run) {
  return llvm::all_of(leavesOf(tile), [&](const Node &leaf) {
    Access access = Access::of(leaf.tile);
    return isComputed(tile) ? !isStridedAlong(access, axis)
                            : access.runAlong(axis) >= run;
  });
}

/// The stretches of the first unfolded leaf of `tile`, if it has one.
static SmallVector<Stretch, 4> stretchesOf(IndexBuilder &builder, Value tile) {
  for (const Node &leaf : leavesOf(tile))
    if (Access access = Access::of(leaf.tile); access.isUnfolded())
      return chooseStretches(IndexMap(builder, access));
  return {};
}

/// The cycles to copy one vector between `tile` and a buffer that runs along
/// `axis`.
static double copyCycles(Value tile, ArrayRef<Stretch> stretches, unsigned axis,
                         int64_t lanes) {
  auto scalars = static_cast<double>(lanes);
  if (stretches.empty())
    return runsAlong(tile, axis, 2)       ? 2
           : runsAlong(tile, 1 - axis, 2) ? 5
                                          : scalars;
  const Stretch &own = stretches[axis];
  if (own.weight != 1 || (own.pitch == 0 && stretches[1 - axis].pitch != 1))
    return scalars;
  // A piece ends in a vector that is not full.
  double waste = static_cast<double>(llvm::alignTo(own.length, lanes)) /
                 static_cast<double>(own.length);
  return std::min(
      scalars,
      waste * (own.pitch == 0 ? 5 : 1.5 + static_cast<double>(own.pitch)));
}

static int64_t stripOf(ArrayRef<Stretch> stretches, unsigned axis) {
  constexpr int64_t least = 24;
  constexpr int64_t most = 192;
  constexpr int64_t piece = 16;
  if (stretches.empty())
    return 1;
  int64_t weight = stretches[axis].weight;
  return weight > most / piece ? least : std::max(least, weight * piece);
}

static Problem::Store describeStore(IndexBuilder &builder, Value dest,
                                    unsigned axis, int64_t lanes) {
  SmallVector<Stretch, 4> stretches = stretchesOf(builder, dest);
  bool isDirect = runsAlong(dest, axis, 2);
  return {isDirect, isDirect ? 0 : copyCycles(dest, stretches, axis, lanes),
          stripOf(stretches, 1 - axis)};
}

/// Whether words that hold several elements along K give vectors along `axis`.
static bool loadsWords(Value tile, unsigned axis, int64_t lanes) {
  auto inWords = [&](const Node &leaf) {
    return Access::of(leaf.tile).wordsAlong(axis) % lanes == 0;
  };
  SmallVector<Node, 4> leaves = leavesOf(tile);
  return !picks(tile) && llvm::any_of(leaves, inWords) &&
         llvm::all_of(leaves, [&](const Node &leaf) {
           return inWords(leaf) || loadsVectorsAlong(leaf.tile, axis, lanes);
         });
}

static void measure(Problem::Operand &operand, Value tile, unsigned kAxis) {
  double most = 0;
  for (const Node &leaf : leavesOf(tile)) {
    Access access = Access::of(leaf.tile);
    if (access.isIota() || access.rank() != 2)
      continue;
    double bytes = static_cast<double>(access.elementBytes()) /
                   static_cast<double>(access.repeatAlong(0)) /
                   static_cast<double>(access.repeatAlong(1));
    operand.bytes += bytes;
    if (bytes > most)
      operand.pitch = access.pitchAlong(kAxis);
    most = std::max(most, bytes);
  }
}

static Problem::Operand describeOperand(IndexBuilder &builder, Value tile,
                                        unsigned kAxis, const VectorIsa &isa,
                                        int64_t group) {
  constexpr double conversion = 1.5;
  Access access = Access::of(tile);
  bool hasSumType = !isComputed(tile) &&
                    llvm::isa<Float32Type, Float64Type>(access.elementType());
  bool isBlocked =
      access.layoutAlong(0).isBlocked() || access.layoutAlong(1).isBlocked();
  SmallVector<Stretch, 4> stretches = stretchesOf(builder, tile);
  Problem::Operand operand{
      hasSumType && !isBlocked && !access.isUnfolded(),
      hasSumType ? 0 : conversion + static_cast<double>(costOfMaps(tile)),
      stretches.empty() ? runsAlong(tile, kAxis, 2)
                        : stretches[kAxis].pitch != 0,
      runsAlong(tile, kAxis, 2) &&
          loadsVectorsAlong(tile, kAxis, isa.lanes * group),
      runsAlong(tile, 1 - kAxis, 2) &&
          loadsVectorsAlong(tile, 1 - kAxis, isa.lanes),
      panelWidthOf(tile, kAxis),
      {copyCycles(tile, stretches, kAxis, isa.lanes),
       copyCycles(tile, stretches, 1 - kAxis, isa.lanes)},
      stripOf(stretches, 1 - kAxis),
      0,
      0,
      Image::of(builder, tile, kAxis)};
  measure(operand, tile, kAxis);
  if (loadsWords(tile, 1 - kAxis, isa.lanes)) {
    operand.runsAlongK = false;
    operand.loadsAlongOwn = true;
    operand.widening += 0.5;
    operand.copy = {static_cast<double>(isa.lanes), 2};
    if (!isComputed(tile) && operand.panel % 16 == 0)
      operand.group = access.runAlong(kAxis);
  }
  return operand;
}

static SmallVector<Multiplier, 4> multipliersOf(Value lhs, Value rhs) {
  SmallVector<Multiplier, 4> found;
  Type type = typeOf(lhs).getElementType();
  // What is stored may be anything, so no writes matter.
  auto range = [&](Value tile, bool isKnown) {
    return isKnown && isComputed(tile) && type.isInteger(8)
               ? rangeOf(tile, {})
               : llvm::ConstantRange::getFull(8);
  };
  for (const Instruction &row : allInstructions())
    if (std::optional<ProductForm> form =
            ProductForm::of(row, type, typeOf(rhs).getElementType());
        form &&
        form->isExact(range(lhs, !form->shifts(type)), range(rhs, true)))
      found.push_back({&row, form->shifts(type)});
  return found;
}

/// The longest group up to `most` that keeps to whole words and one scale.
static int64_t groupOf(int64_t repeat, int64_t perWord, int64_t most) {
  while (most > 0 && repeat % most != 0)
    most -= perWord;
  return most;
}

static void addScaled(Problem &problem, MatmulOp matmul, const VectorIsa &isa) {
  std::optional<ScaledCodes> codes = ScaledCodes::of(matmul.getRhs());
  if (!codes || !problem.rhs.loadsAlongOwn)
    return;
  problem.rhs.codeBits = codes->bits;
  int64_t repeat = knownDivisor(sizesOf(matmul.getRhs())[0]);
  auto share = [&](Value tile, unsigned axis) {
    if (int64_t own = tile ? repeatOf(tile, axis) : Access::kUnbroken;
        own != Access::kUnbroken)
      repeat = std::gcd(repeat, own);
  };
  auto add = [&](const Instruction &row, int64_t most) {
    if (int64_t group = groupOf(repeat, std::ssize(codes->shifts), most);
        group > 0)
      problem.lhs.multipliers.push_back({&row, false, group});
  };
  share(codes->scales, 0);
  share(codes->zeros, 0);
  // The zero point is taken from a sum of floats, which must stay short.
  add(*instructionNamed("fma", isa),
      codes->bits == 8 && codes->zero == 128 ? 256 : 32);
  std::optional<ScaledBytes> bytes = ScaledBytes::of(matmul.getLhs());
  if (!bytes || !codes->areInBytes())
    return;
  share(bytes->scales, 1);
  Builder types(matmul);
  llvm::ConstantRange right = llvm::ConstantRange::getNonEmpty(
      APInt(8, 0), APInt(8, (1 << codes->bits) % 256));
  for (const Instruction &row : allInstructions()) {
    Type type = row.factors == Factors::Mixed
                    ? types.getIntegerType(8, /*isSigned=*/false)
                    : types.getI8Type();
    if ((row.factors == Factors::Mixed || row.factors == Factors::Signed) &&
        row.side == 1 &&
        ProductForm{&row, types.getI8Type(), type}.isExact(
            rangeOf(bytes->codes, {}), right))
      add(row, 512);
  }
}

Problem Problem::of(StatementOp statement, const VectorIsa &isa) {
  MatmulOp matmul = statement.getMatmul();
  Forms sizes = sizesOf(statement.getDest());
  IndexBuilder builder(statement);
  // Vectors along K have as many elements as the densest instruction takes.
  int64_t group = 1;
  for (const Multiplier &own : multipliersOf(matmul.getLhs(), matmul.getRhs()))
    if (own.instruction->isInteger())
      group = std::max(group, own.group());
  Problem problem{describeExtent(sizes[0]),
                  describeExtent(sizesOf(matmul.getLhs())[1]),
                  describeExtent(sizes[1]),
                  describeOperand(builder, matmul.getLhs(), 1, isa, group),
                  describeOperand(builder, matmul.getRhs(), 0, isa, group),
                  describeStore(builder, statement.getDest(), 0, isa.lanes),
                  describeStore(builder, statement.getDest(), 1, isa.lanes),
                  sumTypeOf(matmul).getIntOrFloatBitWidth() / 8};
  problem.lhs.multipliers = multipliersOf(matmul.getLhs(), matmul.getRhs());
  problem.rhs.multipliers = multipliersOf(matmul.getRhs(), matmul.getLhs());
  addScaled(problem, matmul, isa);
  return problem;
}

} // namespace fractile
