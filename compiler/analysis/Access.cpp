//===- Access.cpp - Which elements of which buffer a tile is --------------===//

#include "compiler/analysis/Access.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Ensure.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;

namespace fractile {

using namespace tile;

/// `tile-normalise` puts one `tile.dim` for each at the top of the kernel.
static SmallVector<Value> dynamicSizesOf(BlockArgument argument) {
  TileType type = typeOf(argument);
  SmallVector<Value> sizes(type.getNumDynamicDims());
  size_t missing = sizes.size();
  for (auto op = argument.getOwner()->begin(); missing > 0; ++op) {
    ensure(op != argument.getOwner()->end(),
           "each '?' of an argument has a tile.dim");
    if (auto dim = dyn_cast<DimOp>(*op); dim && dim.getBuffer() == argument) {
      sizes[type.getDynamicDimIndex(dim.getAxis())] = dim;
      --missing;
    }
  }
  return sizes;
}

static Forms sizesFromInputs(ComputedOpInterface op) {
  if (op.keepsItsShape())
    return sizesOf(op->getOperand(0));
  ArrayRef<int64_t> shape = typeOf(op->getResult(0)).getShape();
  Forms sizes(shape.begin(), shape.end());
  // Backwards, so that the first input which runs along an axis has the say.
  OperandRange inputs = op.getInputTiles();
  for (size_t input = inputs.size(); input-- > 0;)
    for (auto [size, axis] :
         llvm::zip_equal(sizesOf(inputs[input]), op.getAxisMap(input)))
      if (axis != kContracted)
        sizes[axis] = size;
  return sizes;
}

Forms sizesOf(Value tile) {
  Operation *op = tile.getDefiningOp();
  if (auto computed = dyn_cast_if_present<ComputedOpInterface>(op);
      computed && !computed.isElementwise())
    return sizesFromInputs(computed);
  if (isa_and_present<IotaOp>(op))
    return {kMaxElements};
  SmallVector<Value> dynamic;
  if (op)
    TypeSwitch<Operation *>(op)
        .Case<ViewOp, ReshapeOp, UnfoldOp, MapOp, AllocOp>(
            [&](auto sized) { dynamic = sized.getSizes(); });
  else
    dynamic = dynamicSizesOf(cast<BlockArgument>(tile));
  Forms sizes;
  auto *next = dynamic.begin();
  for (int64_t size : typeOf(tile).getShape())
    sizes.push_back(ShapedType::isStatic(size) ? size
                                               : LinearForm::of(*next++));
  return sizes;
}

SmallVector<Value> aliasesOf(Value tile) {
  SmallVector<Value> aliases{tile};
  for (size_t i = 0; i < aliases.size(); ++i)
    for (Operation *user : aliases[i].getUsers())
      if (isAlias(user))
        aliases.push_back(user->getResult(0));
  return aliases;
}

bool isReshaped(Value tile) {
  return llvm::any_of(aliasesOf(tile), [](Value alias) {
    return alias.getDefiningOp<ReshapeOp>() != nullptr;
  });
}

bool isWhole(Value tile) {
  Access access = Access::of(tile);
  return access == Access::of(access.root);
}

SmallVector<Operation *> usersOf(Value tile) {
  SmallVector<Operation *> users;
  for (Value alias : aliasesOf(tile))
    llvm::copy_if(alias.getUsers(), std::back_inserter(users),
                  std::not_fn(isAlias));
  return users;
}

void eraseIfUnused(AllocOp buffer) {
  if (!usersOf(buffer).empty())
    return;
  SmallVector<Value> aliases = aliasesOf(buffer);
  for (Value alias : llvm::reverse(aliases))
    alias.getDefiningOp()->erase();
}

template <typename Attr>
static Attr argumentAttr(Value root, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(root);
  if (!argument)
    return {};
  return cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
      .getArgAttrOfType<Attr>(argument.getArgNumber(), name);
}

/// Axes that step along one axis of the source are row-major among themselves.
static LayoutAttr layoutOfReshape(ReshapeOp reshape) {
  ArrayRef<int64_t> shape = reshape.getType().getShape();
  SmallVector<AxisLayout> axes(shape.size(), {ShapedType::kDynamic});
  ArrayRef<int64_t> along = reshape.getAlong().value_or(ArrayRef<int64_t>());
  Access source = Access::of(reshape.getSource());
  for (size_t axis = along.size(); axis-- > 0;) {
    if (along[axis] >= 0 && source.layoutAlong(along[axis]).isBlocked()) {
      AxisLayout blocks = source.layoutAlong(along[axis]);
      bool isOneBlock = ShapedType::isStatic(shape[axis]) &&
                        shape[axis] <= blocks.block && blocks.inner != 0;
      axes[axis] = isOneBlock ? AxisLayout{blocks.inner} : blocks;
      continue;
    }
    axes[axis].block = std::abs(reshape.getRepeatsAttr()[axis]);
    bool follows = axis + 1 < along.size() && along[axis + 1] == along[axis];
    std::optional<int64_t> unit = follows ? axes[axis + 1].stride
                                  : along[axis] < 0
                                      ? 0
                                      : source.strideAlong(along[axis]);
    int64_t times = follows ? shape[axis + 1] : 1;
    if (unit && ShapedType::isStatic(*unit) && ShapedType::isStatic(times))
      axes[axis].stride = *unit * times;
    if (reshape.getRepeatsAttr()[axis] < 0)
      axes[axis].inner = std::exchange(axes[axis].stride, 0);
  }
  return LayoutAttr::get(reshape.getContext(), axes);
}

LayoutAttr layoutOf(Value root) {
  if (auto reshape = root.getDefiningOp<ReshapeOp>())
    return layoutOfReshape(reshape);
  if (root.getDefiningOp<UnfoldOp>())
    return LayoutAttr::get(root.getContext(),
                           SmallVector<AxisLayout>(typeOf(root).getRank(),
                                                   {ShapedType::kDynamic}));
  auto alloc = root.getDefiningOp<AllocOp>();
  if (LayoutAttr layout =
          alloc ? alloc.getLayoutAttr()
                : argumentAttr<LayoutAttr>(root, TileDialect::kLayoutAttr))
    return layout;
  return storageOf(root).getLayout(typeOf(root).getShape());
}

StorageAttr storageOf(Value root) {
  auto alloc = root.getDefiningOp<AllocOp>();
  return alloc && alloc.getStorage()
             ? alloc.getStorageAttr()
             : StorageAttr::getRowMajor(root.getContext(),
                                        typeOf(root).getRank());
}

std::string describeRoot(Value tile) {
  Value root = rootOf(tile);
  if (auto name = argumentAttr<StringAttr>(root, TileDialect::kNameAttr))
    return "'" + name.str() + "'";
  if (auto argument = dyn_cast<BlockArgument>(root))
    return "argument " + std::to_string(argument.getArgNumber());
  return "a local tile";
}

std::string describeLoop(LoopOp loop) {
  std::optional<StringRef> label = loop.getLabel();
  return label ? "loop '" + label->str() + "'" : "the loop";
}

Digits digitsOf(UnfoldOp unfold, unsigned axis) {
  SmallVector<OpFoldResult> counts = unfold.getMixedCounts();
  int64_t first = llvm::sum_of(unfold.getGroups().take_front(axis));
  Digits digits;
  for (int64_t i = first; i < first + unfold.getGroups()[axis]; ++i) {
    Walk walk{static_cast<int>(unfold.getAlong()[i]), unfold.getSteps()[i]};
    digits.push_back({walk.moves() ? walk : Walk{}, LinearForm::of(counts[i])});
  }
  return digits;
}

int64_t scaleStep(int64_t step, int64_t steps) {
  // A step too large for any buffer can be taken only zero times.
  int64_t product = 0;
  bool absurd = llvm::MulOverflow(step, steps, product) ||
                product < -kMaxElements || product > kMaxElements;
  return absurd ? 1 : product;
}

Access Access::of(Value tile) {
  auto view = tile.getDefiningOp<ViewOp>();
  if (!view) {
    Access access{tile, {}, sizesOf(tile)};
    for (int axis = 0; axis < typeOf(tile).getRank(); ++axis)
      access.coordinates.push_back({0, {axis, 1}});
    return access;
  }
  SmallVector<Coordinate, 4> own;
  for (auto [axis, offset] : llvm::enumerate(view.getMixedOffsets()))
    own.push_back({LinearForm::of(offset), view.getWalk(axis)});
  Access access = of(view.getSource()).through(own, sizesOf(tile));
  access.padded |= view.getPadded();
  return access;
}

Access Access::through(ArrayRef<Coordinate> view, Forms viewSizes) const {
  Access access{root, coordinates, std::move(viewSizes), padded};
  for (auto &[offset, walk] : access.coordinates) {
    if (!walk.moves())
      continue;
    const auto &[first, next] = view[walk.axis];
    offset += first * walk.step;
    walk = next.moves() ? Walk{next.axis, scaleStep(walk.step, next.step)}
                        : Walk{};
  }
  return access;
}

Access seenThrough(const Access &leaf, const Access &view) {
  Access whole = view;
  for (const LinearForm &size :
       ArrayRef(leaf.sizes).drop_front(view.coordinates.size())) {
    whole.coordinates.push_back({0, {static_cast<int>(whole.rank()), 1}});
    whole.sizes.push_back(size);
  }
  return leaf.through(whole.coordinates, whole.sizes);
}

std::optional<unsigned> Access::rootAxisOf(unsigned axis) const {
  for (auto [rootAxis, coordinate] : llvm::enumerate(coordinates))
    if (coordinate.walk.axis == static_cast<int>(axis))
      return rootAxis;
  return std::nullopt;
}

std::pair<LinearForm, LinearForm> Access::extent(unsigned rootAxis) const {
  const auto &[first, walk] = coordinates[rootAxis];
  if (!walk.moves())
    return {first, first};
  LinearForm last = first + (whenPositive(sizes[walk.axis]) - 1) * walk.step;
  return walk.step > 0 ? std::pair(first, last) : std::pair(last, first);
}

AxisLayout Access::layoutAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  return rootAxis ? layoutOf(root).getAxes()[*rootAxis].simplified()
                  : AxisLayout{};
}

int64_t Access::runAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  if (!rootAxis)
    return 1;
  const auto &[offset, walk] = coordinates[*rootAxis];
  AxisLayout layout = layoutAlong(axis);
  if (walk.step != 1 ||
      (layout.isBlocked() ? layout.inner : layout.stride) != 1)
    return 1;
  return layout.isBlocked() ? std::gcd(layout.block, knownDivisor(offset))
                            : kUnbroken;
}

std::optional<unsigned> Access::findWordAxis() const {
  if (isIota() || isUnfolded())
    return std::nullopt;
  for (auto [rootAxis, own] : llvm::enumerate(layoutOf(root).getAxes()))
    if (own.isBlocked() && own.inner == 1 && own.block * elementBytes() == 4)
      return rootAxis;
  return std::nullopt;
}

int64_t Access::wordsAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  if (!rootAxis || !findWordAxis())
    return 1;
  const auto &[offset, walk] = coordinates[*rootAxis];
  AxisLayout layout = layoutAlong(axis);
  return walk.step == 1 && layout.inner * elementBytes() == 4
             ? std::gcd(layout.block, knownDivisor(offset))
             : 1;
}

int64_t Access::repeatAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  if (!rootAxis)
    return kUnbroken;
  const auto &[offset, walk] = coordinates[*rootAxis];
  AxisLayout layout = layoutAlong(axis);
  bool repeats = layout.isBlocked() && layout.inner == 0 && walk.step == 1;
  return repeats ? std::gcd(layout.block, knownDivisor(offset)) : 1;
}

std::optional<int64_t> Access::strideAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  AxisLayout layout = layoutAlong(axis);
  int64_t stride = 0;
  if (layout.isBlocked() || ShapedType::isDynamic(layout.stride) ||
      (rootAxis && llvm::MulOverflow(layout.stride,
                                     coordinates[*rootAxis].walk.step, stride)))
    return std::nullopt;
  return stride;
}

int64_t Access::pitchAlong(unsigned axis) const {
  std::optional<unsigned> rootAxis = rootAxisOf(axis);
  if (!rootAxis)
    return 0;
  if (auto unfold = root.getDefiningOp<UnfoldOp>()) {
    Digits digits = digitsOf(unfold, *rootAxis);
    if (digits.empty() || !digits.back().walk.moves())
      return 0;
    Walk fastest = digits.back().walk;
    Access source = of(unfold.getSource());
    source.slice(fastest.axis, 0, 1,
                 scaleStep(fastest.step, coordinates[*rootAxis].walk.step));
    return source.pitchAlong(fastest.axis);
  }
  AxisLayout layout = layoutAlong(axis);
  int64_t stride = layout.isBlocked() ? layout.inner : layout.stride;
  int64_t pitch = 0;
  if (ShapedType::isDynamic(stride) ||
      llvm::MulOverflow(stride * elementBytes(),
                        coordinates[*rootAxis].walk.step, pitch))
    return kMaxElements;
  return std::abs(pitch);
}

bool Access::isDisjointFrom(const Access &other) const {
  if (root != other.root)
    return rootOf(root) != rootOf(other.root);
  return llvm::any_of(llvm::seq(coordinates.size()), [&](unsigned rootAxis) {
    auto [low, high] = extent(rootAxis);
    auto [otherLow, otherHigh] = other.extent(rootAxis);
    return provablyAtMost(high + 1, otherLow) ||
           provablyAtMost(otherHigh + 1, low);
  });
}

void Access::slice(unsigned axis, const LinearForm &offset,
                   const LinearForm &size, int64_t step) {
  if (std::optional<unsigned> rootAxis = rootAxisOf(axis)) {
    auto &[first, walk] = coordinates[*rootAxis];
    first += offset * walk.step;
    walk.step = scaleStep(walk.step, step);
  }
  sizes[axis] = size;
}

void Access::select(unsigned axis, const LinearForm &index) {
  slice(axis, index, 1);
  sizes.erase(sizes.begin() + axis);
  for (auto &[offset, walk] : coordinates)
    if (walk.axis == static_cast<int>(axis))
      walk = {};
    else if (walk.axis > static_cast<int>(axis))
      --walk.axis;
}

void Access::swapAxes(unsigned a, unsigned b) {
  std::swap(sizes[a], sizes[b]);
  for (auto &[offset, walk] : coordinates)
    if (walk.axis == static_cast<int>(a))
      walk.axis = static_cast<int>(b);
    else if (walk.axis == static_cast<int>(b))
      walk.axis = static_cast<int>(a);
}

SmallVector<Touch> touchesOf(Operation *op) {
  SmallVector<Touch> touches;
  op->walk([&](MemoryEffectOpInterface user) {
    SmallVector<MemoryEffects::EffectInstance> effects;
    user.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (effect.getValue() && isa<TileType>(effect.getValue().getType()) &&
          isa<MemoryEffects::Read, MemoryEffects::Write>(effect.getEffect()))
        touches.push_back({user, effect.getValue(),
                           isa<MemoryEffects::Write>(effect.getEffect())});
  });
  return touches;
}

bool writesTo(Operation *op, Value tile) {
  return llvm::any_of(touchesOf(op), [root = rootOf(tile)](const Touch &touch) {
    return touch.writes && rootOf(touch.tile) == root;
  });
}

DenseSet<Value> rootsWrittenBy(Operation *op) {
  DenseSet<Value> written;
  for (const Touch &touch : touchesOf(op))
    if (touch.writes)
      written.insert(rootOf(touch.tile));
  return written;
}

bool isWrittenBetween(Value tile, Operation *first, Operation *last) {
  Operation *outer = first->getBlock()->findAncestorOpInBlock(*last);
  ensure(outer != nullptr, "a definition dominates its uses");
  for (Operation *op = first->getNextNode(); op != outer;
       op = op->getNextNode())
    if (writesTo(op, tile))
      return true;
  return outer != last && writesTo(outer, tile);
}

} // namespace fractile
