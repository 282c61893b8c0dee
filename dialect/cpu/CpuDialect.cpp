//===- CpuDialect.cpp - Registration, syntax and verifiers ----------------===//

#include "dialect/cpu/Cpu.h"

#include "dialect/tile/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fractile::cpu;
using namespace fractile::tile;

#include "dialect/cpu/CpuDialect.cpp.inc"
#include "dialect/cpu/CpuEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/cpu/CpuAttrs.cpp.inc"

static ParseResult parseParallelBody(OpAsmParser &parser, Region &region) {
  if (fractile::parseBody(parser, region))
    return failure();
  ParallelOp::ensureTerminator(region, parser.getBuilder(),
                               parser.getEncodedSourceLoc(parser.getNameLoc()));
  return success();
}

static void printParallelBody(OpAsmPrinter &printer, Operation *op,
                              Region &region) {
  fractile::printBody(printer, op, region);
}

#define GET_OP_CLASSES
#include "dialect/cpu/CpuOps.cpp.inc"

void CpuDialect::initialize() {
  addAttributes<PlanAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialect/cpu/CpuOps.cpp.inc"
      >();
}

LogicalResult PlanAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               Scheme, ArrayRef<int64_t> rows,
                               ArrayRef<int64_t> columns, int64_t mc,
                               int64_t kc, int64_t nc, Packing, Packing, bool,
                               Sharing, StringRef, int64_t unit) {
  for (ArrayRef<int64_t> steps : {rows, columns})
    if (steps.empty() || steps.front() < 1 || steps.back() < 0 ||
        !llvm::is_sorted(llvm::reverse(steps)))
      return emitError() << "rows and columns must each be falling sizes";
  if (std::min({mc, kc, nc, unit}) < 1 || mc % rows.front() ||
      nc % columns.front())
    return emitError() << "cache blocks must hold whole register tiles";
  return success();
}

void ParallelOp::build(OpBuilder &builder, OperationState &state, Value rows,
                       Value columns, ArrayRef<int64_t> cost) {
  state.addOperands({rows, columns});
  state.getOrAddProperties<Properties>().cost =
      builder.getDenseI64ArrayAttr(cost);
  addLoopBody(builder, state, 4);
}

LogicalResult ParallelOp::verify() { return verifyLoopBody(*this, 4); }

IndexLimits ParallelOp::getLimits(unsigned argument) {
  unsigned axis = argument / 2;
  if (argument % 2 == 0)
    return {getOperand(axis)};
  return {getOperand(axis), /*includesLimit=*/true, getBegin(axis)};
}

LogicalResult MmaOp::verify() {
  TileType acc = getAcc().getType();
  if (acc.getRank() != 2 ||
      (acc.getElementBytes() != 4 && !acc.getElementType().isF64()))
    return emitOpError("needs a matrix of 32-bit sums to accumulate into");
  if (!llvm::all_of(getUpcoming(), [](Value tile) {
        return typeOf(tile).getRank() == 2 && typeOf(tile).hasStaticShape();
      }))
    return emitOpError("prefetches only matrices of static shape");
  return verifyProduct(*this, getLhs().getType(), getRhs().getType(), acc,
                       /*isPlanned=*/true);
}
