//===- Choices.cpp - How a tiling reaches the passes ----------------------===//

#include "compiler/target/Choices.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

using tile::TileDialect;

/// Takes "op<number>_" off the front of `name`, and gives the number.
static std::optional<int64_t> consumePrefix(StringRef &name) {
  StringRef rest = name;
  uint32_t number = 0;
  if (!rest.consume_front("op") || rest.consumeInteger(10, number) ||
      !rest.consume_front("_"))
    return std::nullopt;
  name = rest;
  return number;
}

static std::optional<Setting> toSetting(Attribute attr) {
  if (auto flag = dyn_cast<BoolAttr>(attr))
    return flag.getValue();
  if (auto word = dyn_cast<StringAttr>(attr))
    return word.str();
  if (auto size = dyn_cast<IntegerAttr>(attr);
      size && size.getType().isSignlessInteger(64))
    return size.getInt();
  if (auto sizes = dyn_cast<DenseI64ArrayAttr>(attr))
    return sizes.asArrayRef().vec();
  return std::nullopt;
}

static Location placeOfKernel(ModuleOp module) {
  return module.getBody()->empty() ? module.getLoc()
                                   : module.getBody()->front().getLoc();
}

LogicalResult verifyTiling(ModuleOp module, const Target &target) {
  Attribute attr = module->getAttr(TileDialect::kTilingAttr);
  auto tiling = dyn_cast_if_present<DictionaryAttr>(attr);
  Location loc = placeOfKernel(module);
  if (!tiling)
    return attr ? emitError(loc, "a tiling is a dictionary") : success();
  ArrayRef<TilingField> known = target.tilingFields();
  for (NamedAttribute entry : tiling) {
    StringRef name = entry.getName().getValue();
    bool isForOne = consumePrefix(name).has_value();
    const TilingField *field =
        llvm::find_if(known, [&](const TilingField &each) {
          return StringRef(each.name) == name && !(isForOne && each.isShared());
        });
    if (field == known.end())
      return emitError(loc)
             << "a tiling for the " << target.noun() << " has no field '"
             << entry.getName().getValue() << "'; its fields are "
             << llvm::join(llvm::map_range(known,
                                           [](const TilingField &each) {
                                             return StringRef(each.name);
                                           }),
                           ", ");
    if (std::optional<std::string> takes = field->findMisfit(
            toSetting(entry.getValue()).value_or(Setting(-1L))))
      return emitError(loc) << "the tiling's '" << entry.getName().getValue()
                            << "' must be " << *takes;
  }
  emitRemark(loc) << "a tiling is in force, from tuning or from with_tiling";
  return success();
}

Choices::Choices(ModuleOp module, Survey *survey)
    : module(module), survey(survey) {
  if (auto tiling =
          module->getAttrOfType<DictionaryAttr>(TileDialect::kTilingAttr))
    for (NamedAttribute field : tiling)
      if (std::optional<Setting> setting = toSetting(field.getValue()))
        all[field.getName().str()] = *setting;
}

bool Choices::tellsMatmulsApart() const {
  return isSurveyed() ||
         llvm::any_of(llvm::make_first_range(all), [](StringRef name) {
           return consumePrefix(name).has_value();
         });
}

LogicalResult Choices::planMatmuls(Planner plan) {
  SmallVector<tile::StatementOp> statements;
  module.walk([&](tile::StatementOp statement) {
    if (tile::MatmulOp matmul = statement.getMatmul();
        matmul && !matmul.getPlanAttr())
      statements.push_back(statement);
  });
  matmuls = std::ssize(statements);
  for (StringRef name : llvm::make_first_range(all))
    if (std::optional<int64_t> number = consumePrefix(name); number >= matmuls)
      return emitError(placeOfKernel(module))
             << "the tiling has fields for op" << *number
             << ", and the kernel's matmuls number " << matmuls << ", from op0";
  for (tile::StatementOp statement : statements) {
    if (tile::MatmulOp matmul = statement.getMatmul();
        matmul.getType().getRank() != 2)
      return matmul.emitOpError(
          "still has batch axes; run tile-peel-batches first");
    if (failed(plan(statement, *this, forcedOn(++current))))
      return failure();
  }
  return success();
}

Fields Choices::forcedOn(int64_t matmul) const {
  Fields own;
  for (const auto &[whole, setting] : all) {
    StringRef name = whole;
    if (std::optional<int64_t> number = consumePrefix(name); !number)
      own.try_emplace(name.str(), setting);
    else if (number == matmul)
      own[name.str()] = setting;
  }
  return own;
}

void Choices::offer(function_ref<TilingSpace()> describe) const {
  if (survey == nullptr)
    return;
  TilingSpace space = describe();
  if (matmuls > 1)
    space.prefix = "op" + std::to_string(current) + "_";
  survey->add(std::move(space));
}

int64_t Choices::forVectors(StringRef name, ArrayRef<int64_t> options) const {
  auto forced = all.get<int64_t>(name, 0);
  if (survey != nullptr && !options.empty())
    survey->addForVectors(name, toSettings(options.vec()), forced);
  return forced;
}

std::vector<int64_t>
Choices::shapeForVectors(StringRef name,
                         const std::vector<Setting> &options) const {
  auto forced = all.get<std::vector<int64_t>>(name, {});
  if (survey != nullptr && !options.empty())
    survey->addForVectors(name, options,
                          forced.empty() ? Setting(int64_t{0}) : forced);
  return forced;
}

} // namespace fractile
