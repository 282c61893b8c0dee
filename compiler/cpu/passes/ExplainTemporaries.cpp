//===- ExplainTemporaries.cpp - Says which tiles are stored, and why ------===//
//
// Needs statements, and changes nothing. Each local tile that fusion has left
// gets a remark, but for single numbers.
//
//===----------------------------------------------------------------------===//

#include "compiler/analysis/Bounds.h"
#include "compiler/analysis/Statement.h"
#include "compiler/cpu/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_EXPLAINTEMPORARIES
#include "compiler/cpu/Passes.h.inc"

static StringRef whyStored(AllocOp buffer) {
  SetVector<StatementOp> writers, readers;
  bool isBroadcast = false;
  bool isTable = false;
  for (Operation *user : usersOf(buffer)) {
    auto statement = dyn_cast<StatementOp>(user->getParentOp());
    if (!statement)
      return "indices are read from it";
    if (rootOf(statement.getDest()) == buffer)
      writers.insert(statement);
    for (const Node &leaf : leavesOf(statement.getSource()))
      if (Access access = Access::of(leaf.tile); rootOf(leaf.tile) == buffer) {
        readers.insert(statement);
        isTable |= isTableOf(leaf.tile, statement.getDest());
        isBroadcast |=
            llvm::any_of(llvm::seq(access.rank()), [&](unsigned axis) {
              return !access.rootAxisOf(axis) && access.sizes[axis] != 1;
            });
      }
  }
  if (writers.size() != 1 || readers.empty() ||
      StatementOp(writers.front())->getBlock() != buffer->getBlock())
    return "it is written in parts, or more than once";
  StatementOp writer = writers.front();
  StatementOp reader = readers.front();
  ComputedOpInterface core = writer.getCore();
  if (core && !core.takesEpilogue())
    return "it is the result of a reduction, a scan or a sort";
  if (isTable)
    return "it is read by index";
  if (readers.size() > 1)
    return "several statements read it";
  if (core && !reader.isElementwise())
    return "one product gives it, and a product or a reduction reads it";
  if (isBroadcast || reader->getBlock() != writer->getBlock())
    return "its reader takes each element many times";
  if (isReshaped(buffer) || readsUnfolded(reader.getSource()))
    return "it is read in a shape that its operands cannot take";
  if (llvm::any_of(leavesOf(writer.getSource()), [&](const Node &leaf) {
        return rootOf(leaf.tile) == rootOf(reader.getDest()) ||
               (writer->isBeforeInBlock(reader) &&
                isWrittenBetween(leaf.tile, writer, reader));
      }))
    return "what it is computed from is overwritten";
  return "its reader takes it through views, or is too long to take it in";
}

static void explainTemporary(AllocOp buffer) {
  Forms sizes = sizesOf(buffer);
  if (buffer.getResultNumber() || usersOf(buffer).empty() ||
      llvm::all_of(sizes, [](const LinearForm &size) { return size == 1; }))
    return;
  auto bytes = static_cast<uint64_t>(buffer.getType().getElementBytes());
  std::string shape;
  bool isOpen = false;
  for (const LinearForm &size : sizes) {
    std::optional<int64_t> most = upperBound(size);
    isOpen |= !most;
    bytes = llvm::SaturatingMultiply<uint64_t>(
        bytes, std::max<int64_t>(most.value_or(1), 0));
    shape +=
        (shape.empty() ? "" : " x ") + (most ? std::to_string(*most) : "?");
  }
  emitRemark(buffer.getLoc())
      << "a temporary of " << shape << " is stored, in " << bytes << " bytes"
      << (isOpen ? " times each ?" : "") << ", since " << whyStored(buffer);
}

namespace {
struct ExplainTemporaries : impl::ExplainTemporariesBase<ExplainTemporaries> {
  void runOnOperation() override {
    llvm::for_each(collect<AllocOp>(getOperation()), explainTemporary);
  }
};
} // namespace

} // namespace fractile
