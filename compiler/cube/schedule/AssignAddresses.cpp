//===- AssignAddresses.cpp - Places buffers in their memories -------------===//
//
// Needs unscheduled phases. Guarantees an address for each buffer. Pipelining
// keeps all of a program's buffers in use at once, so none share.
//
//   cube.alloc slots 2   ->   cube.alloc at 32768 slots 2
//
//===----------------------------------------------------------------------===//

#include "compiler/cube/Chips.h"
#include "compiler/cube/Passes.h"

using namespace mlir;

namespace fractile {

using namespace tile;

#define GEN_PASS_DEF_ASSIGNADDRESSES
#include "compiler/cube/Passes.h.inc"

namespace {
struct AssignAddresses : impl::AssignAddressesBase<AssignAddresses> {
  void runOnOperation() override {
    for (cube::PhaseOp phase : collect<cube::PhaseOp>(getOperation())) {
      if (!phase.getUnscheduled())
        continue;
      runtime::cube::BySpace<uint64_t> ends{};
      for (cube::AllocOp alloc : collect<cube::AllocOp>(phase)) {
        cube::BufferType type = alloc.getType();
        uint64_t &end = ends[toRuntime(type.getSpace())];
        end = llvm::alignTo(end, type.getAlignment());
        alloc.setAddress(end);
        end += type.getBytes() * alloc.getSlots();
      }
    }
  }
};
} // namespace

} // namespace fractile
