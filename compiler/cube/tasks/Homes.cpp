//===- Homes.cpp - The local tiles that live on the chip ------------------===//

#include "compiler/cube/tasks/Homes.h"

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Collect.h"
#include "compiler/analysis/Ensure.h"
#include "compiler/cube/plan/CubeTiling.h"
#include "compiler/target/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace fractile {

using namespace tile;

using cube::Space;

std::optional<Space> placeAskedFor(Value tile) {
  auto alloc = rootOf(tile).getDefiningOp<AllocOp>();
  return cube::symbolizeSpace(
      (alloc ? alloc.getPlace() : std::nullopt).value_or("").lower());
}

int64_t residentShareOf(const Chip &chip, Space space) {
  int64_t bytes = chip.bytes[toRuntime(space)];
  return space == Space::L0C  ? bytes
         : space == Space::UB ? bytes * 9 / 16
                              : bytes / 4;
}

std::optional<Home> Home::of(Value tile) {
  Value root = rootOf(tile);
  if (root.getDefiningOp<AllocOp>())
    for (Operation *user : root.getUsers())
      if (auto keep = dyn_cast<cube::KeepOp>(user))
        return Home{keep.getBuffer(), keep.getStrides()};
  return std::nullopt;
}

Home Home::keep(Value root, cube::BufferType type, int64_t slots,
                ArrayRef<int64_t> strides) {
  ImplicitLocOpBuilder builder(root.getLoc(), root.getContext());
  builder.setInsertionPointAfterValue(root);
  auto buffer = cube::AllocOp::create(builder, type, IntegerAttr(), slots,
                                      IntegerAttr(), /*kept=*/true);
  return {buffer.getResult(),
          cube::KeepOp::create(builder, root, buffer, strides).getStrides()};
}

Home Home::keepMatrix(const Access &matrix, cube::BufferType type,
                      int64_t slots) {
  SmallVector<int64_t> strides;
  for (const auto &[offset, walk] : matrix.coordinates)
    strides.push_back(!walk.moves()    ? 0
                      : walk.axis == 0 ? type.getColumns()
                                       : 1);
  return keep(matrix.root, type, slots, strides);
}

std::array<LinearForm, 2> Home::cornerOf(const Access &view) const {
  std::array<LinearForm, 2> corner;
  for (auto [stride, coordinate] : llvm::zip_equal(strides, view.coordinates))
    if (const Walk &walk = coordinate.walk; stride != 0) {
      ensure(!walk.moves() || walk.step == 1 ||
                 provablyAtMost(view.sizes[walk.axis], 1),
             "a window on the chip is dense");
      corner[stride == 1 ? 1 : 0] = coordinate.offset;
    }
  return corner;
}

LinearForm Home::offsetOf(const Access &view) const {
  LinearForm offset;
  for (auto [stride, coordinate] : llvm::zip_equal(strides, view.coordinates))
    offset += (buffer.getType().getRows() > 1 ? onFirstHalf(coordinate.offset)
                                              : coordinate.offset) *
              stride;
  return offset;
}

int64_t Home::stepAlong(const Access &view, unsigned axis) const {
  std::optional<unsigned> rootAxis = view.rootAxisOf(axis);
  if (!rootAxis)
    return 0;
  // A step that leaves the buffer is never taken.
  int64_t step =
      scaleStep(strides[*rootAxis], view.coordinates[*rootAxis].walk.step);
  return std::abs(step) <= buffer.getType().getBytes() ? step : 0;
}

Users::Users(Value root) {
  DenseSet<Operation *> own;
  for (Value alias : aliasesOf(root)) {
    Access access = Access::of(alias);
    isPlain &= access.root == root && !access.padded;
    for (Operation *user : alias.getUsers())
      own.insert(user->getParentOp());
  }
  root.getParentBlock()->walk<WalkOrder::PreOrder>([&](StatementOp statement) {
    if (own.contains(statement)) {
      if (rootOf(statement.getDest()) == root)
        writers.push_back(statement);
      if (llvm::any_of(leavesOf(statement.getSource()), [&](const Node &leaf) {
            return rootOf(leaf.tile) == root;
          }))
        readers.push_back(statement);
    }
    return WalkResult::skip();
  });
}

std::array<LinearForm, 2> placeInMatrix(const Access &access,
                                        const Forms &index) {
  Forms inRoot = llvm::map_to_vector<2>(
      access.coordinates,
      [&](const Access::Coordinate &own) { return own.at(index); });
  auto reshape = access.root.getDefiningOp<ReshapeOp>();
  if (!reshape)
    return {inRoot[0], inRoot[1]};
  Access below = Access::of(reshape.getSource());
  Forms steps(below.rank());
  for (auto [own, along, size] :
       llvm::zip_equal(inRoot, reshape.getAlongAttr().asArrayRef(),
                       reshape.getType().getShape()))
    if (along >= 0)
      steps[along] = (steps[along] == 0 ? 0 : steps[along] * size) + own;
  return placeInMatrix(below, steps);
}

LinearForm onFirstHalf(LinearForm index) {
  for (LinearForm::Term term : llvm::to_vector(index.terms()))
    if (isa<BlockArgument>(term.atom) &&
        isa<cube::OnOp>(term.atom.getParentBlock()->getParentOp()))
      index = index.substitute(term.atom, 0);
  return index;
}

SmallVector<int64_t> extentsOf(Value root) {
  Forms sizes = sizesOf(root);
  SmallVector<int64_t> extents(sizes.size(), 1);
  for (Value alias : aliasesOf(root)) {
    if (llvm::all_of(alias.getUsers(), [](Operation *user) {
          return isAlias(user) || isa<cube::KeepOp>(user);
        }))
      continue;
    Access access = Access::of(alias);
    for (auto [axis, extent] : llvm::enumerate(extents)) {
      int64_t reach = boundOf(sizes[axis]);
      if (access.root == root)
        reach = std::min(reach,
                         boundOf(onFirstHalf(access.extent(axis).second) + 1));
      extent = std::max(extent, reach);
    }
  }
  return extents;
}

int64_t bytesIn(ArrayRef<int64_t> extents, int64_t elementBytes) {
  auto bytes = static_cast<uint64_t>(elementBytes);
  for (int64_t extent : extents)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent);
  return static_cast<int64_t>(std::min<uint64_t>(bytes, kMaxElements));
}

cube::BufferType bufferFor(Space space, int64_t rows, int64_t columns,
                           Type elementType) {
  constexpr int64_t longest = 1 << 23;
  if (std::max(rows, columns) > longest)
    return {};
  auto [height, width] = cube::fractalOf(space, elementType);
  return cube::BufferType::get(
      elementType.getContext(), llvm::divideCeilSigned(rows, height) * height,
      llvm::divideCeilSigned(columns, width) * width, elementType, space);
}

StorageAttr withOuterAxis(StorageAttr storage) {
  SmallVector<int64_t> order{0};
  SmallVector<int64_t> blocks{1};
  for (int64_t axis : storage.getOrder())
    order.push_back(axis + 1);
  llvm::append_range(blocks, storage.getBlocks());
  return storage.with(order, blocks);
}

bool isWholeMatrix(const Access &view) {
  if (view.rank() != 2 || !view.root.getDefiningOp<AllocOp>() ||
      !view.rootAxisOf(0) || !view.rootAxisOf(1))
    return false;
  return llvm::all_of(llvm::zip_equal(view.coordinates, sizesOf(view.root)),
                      [&](const auto &pair) {
                        const auto &[coordinate, size] = pair;
                        const auto &[offset, walk] = coordinate;
                        return offset == 0 &&
                               (walk.moves() ? walk.step == 1 &&
                                                   view.sizes[walk.axis] == size
                                             : size == 1);
                      });
}

/// What one slot of the tiles that a planned matmul streams takes.
static int64_t streamedBy(StatementOp statement, Space space) {
  MatmulOp matmul = statement.getMatmul();
  CubeTiling tiling = CubeTiling::of(matmul);
  auto [m, k, n] = tiling.axes;
  auto isKept = [&](Value tile) {
    std::optional<Home> home = Home::of(tile);
    return home && home->space() == space;
  };
  if (space == Space::L0C) {
    bool tileByTile = provablyAtMost(sizesOf(matmul.getLhs())[1], k.l1) &&
                      !readsUnfolded(matmul);
    return isKept(statement.getDest())
               ? 0
               : 4 * (tileByTile ? m.l0 * n.l0 : m.l1 * n.l1);
  }
  // An image takes what it can get.
  if (readsUnfolded(matmul))
    return chipOf(statement).bytes[toRuntime(space)];
  return (isKept(matmul.getLhs()) ? 0 : tiling.bytesInL1(m.l1, k.l1)) +
         (isKept(matmul.getRhs()) ? 0 : tiling.bytesInL1(k.l1, n.l1));
}

int64_t roomIn(cube::TaskOp task, Space space, int64_t slots) {
  int64_t streamed = 0;
  for (StatementOp statement : collect<StatementOp>(task))
    if (statement.getMatmul())
      streamed = std::max(streamed, streamedBy(statement, space));
  int64_t room = chipOf(task).bytes[toRuntime(space)] - slots * streamed;
  for (cube::AllocOp alloc : collect<cube::AllocOp>(task))
    if (alloc.getType().getSpace() == space)
      room -= alloc.getBytes();
  return room;
}

int64_t residentEndOf(Operation *scope, Space space) {
  int64_t end = 0;
  for (cube::AllocOp alloc : collect<cube::AllocOp>(scope))
    if (alloc.getPitch() && alloc.getType().getSpace() == space)
      end = std::max(end, static_cast<int64_t>(alloc.getAddress().value_or(0)) +
                              alloc.getBytes());
  return end;
}

std::string showSizes(ArrayRef<int64_t> sizes) {
  auto show = [](int64_t size) {
    return size < kMaxElements ? std::to_string(size) : "?";
  };
  return sizes.empty() ? "1" : llvm::join(llvm::map_range(sizes, show), " x ");
}

LogicalResult refusePlace(Value root, ArrayRef<int64_t> extents, int64_t bytes,
                          int64_t room) {
  room = std::max<int64_t>(room, 0);
  int64_t width = typeOf(root).getElementBytes();
  // Halving keeps whole fractals, and the slots that each element takes.
  int64_t each = bytes < kMaxElements
                     ? llvm::divideCeilSigned(bytes, bytesIn(extents, 1))
                     : width;
  SmallVector<int64_t> fitting(extents);
  while (bytesIn(fitting, each) > room && bytesIn(fitting, 1) > 1) {
    int64_t &longest = *std::ranges::max_element(fitting);
    longest = static_cast<int64_t>(llvm::bit_floor<uint64_t>(longest - 1));
  }
  return emitCapacityError(
      root.getLoc(),
      llvm::formatv("{0} needs {1} bytes for the placed tile's smallest slice, "
                    "{2}, and has {3} free",
                    root.getDefiningOp<AllocOp>().getPlaceAttr().getValue(),
                    bytes < kMaxElements ? std::to_string(bytes)
                                         : "any number of",
                    showSizes(extents), room),
      "Place a smaller tile, or leave it to the compiler; " +
          showSizes(fitting) + " fits.");
}

} // namespace fractile
