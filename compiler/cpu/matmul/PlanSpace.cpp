//===- PlanSpace.cpp - Plans as the fields of a tiling --------------------===//

#include "compiler/cpu/matmul/Planner.h"

using namespace mlir;

namespace fractile {

using namespace cpu;
using namespace tile;

Fields Plan::toFields() const {
  return {{"transposed", isTransposed},
          {"scheme", stringifyScheme(scheme).str()},
          {"instruction", multiplier.instruction->name.str()},
          {"mr", rows.front()},
          {"nr", columns.front()},
          {"mc", mc},
          {"kc", kc},
          {"nc", nc},
          {"pack_lhs", lhs != Packing::InPlace},
          {"pack_rhs", rhs != Packing::InPlace},
          {"edge_dots", edge > 0},
          {"prefetch", prefetch},
          {"threads", stringifySharing(threads).str()}};
}

TilingSpace spaceOfMatmul(const Problem &problem, const VectorIsa &isa,
                          const Plan &chosen) {
  int64_t widest = std::max(problem.m.size, problem.n.size);
  auto blocks = [&](int64_t size, int64_t least, int64_t most, int64_t own) {
    std::vector<int64_t> sizes = sizesUpTo(2 * size, least, most);
    sizes.push_back(own);
    return toSettings(sizes);
  };
  std::vector<int64_t> heights;
  llvm::append_range(heights, llvm::seq_inclusive<int64_t>(1, kMostRows));
  std::vector<int64_t> widths{1, 2, 3, 4, 6, kMostDots};
  for (int64_t vectors : llvm::seq_inclusive<int64_t>(1, kMostVectors))
    widths.push_back(vectors * isa.lanes);
  std::vector<Setting> schemes{"outer", "dot"};
  if (problem.rhs.codeBits > 0)
    schemes.emplace_back("scaled");
  std::vector<Setting> instructions;
  for (const Multiplier &own : problem.lhs.multipliers) {
    const Instruction &row = *own.instruction;
    if (!row.isIn(isa) ||
        llvm::is_contained(instructions, Setting(row.name.str())))
      continue;
    instructions.emplace_back(row.name.str());
    if (row.hasMatrices())
      heights.insert(heights.end(), {row.side, 2 * row.side});
  }
  std::vector<Setting> flags{false, true};
  return {"",
          {{"transposed", flags},
           {"scheme", schemes},
           {"instruction", instructions},
           {"mr", toSettings(heights)},
           {"nr", toSettings(widths)},
           {"pack_lhs", flags},
           {"pack_rhs", flags},
           {"edge_dots", flags},
           {"kc", blocks(problem.k.size, 8, 4096, chosen.kc)},
           {"nc", blocks(widest, 64, 4096, chosen.nc)},
           {"mc", {int64_t{1}, int64_t{48}, int64_t{192}, chosen.mc}},
           {"prefetch", flags},
           {"threads", {"any", "rows", "columns", "none"}}},
          {chosen.toFields(), chosen.cycles},
          [=](const Fields &fields) -> std::optional<TilingSpace::Point> {
            if (std::optional<Plan> plan = planMatmul(problem, isa, fields))
              return TilingSpace::Point{plan->toFields(), plan->cycles};
            return std::nullopt;
          }};
}

} // namespace fractile
