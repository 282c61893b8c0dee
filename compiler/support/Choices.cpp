//===- Choices.cpp - How a tiling reaches the passes ----------------------===//

#include "compiler/support/Choices.h"

#include "dialect/tile/Tile.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace fractile {

using tile::TileDialect;

namespace {
struct Field {
  StringLiteral name;
  /// "size", "size or 0", "flag", or the words that it takes.
  StringLiteral takes;
};
} // namespace

// Tuning records hold these names, so none is ever dropped or given a new
// meaning.
constexpr std::array kCpuFields{Field{"transposed", "flag"},
                                Field{"scheme", "outer, dot"},
                                Field{"mr", "size"},
                                Field{"nr", "size"},
                                Field{"mc", "size"},
                                Field{"kc", "size"},
                                Field{"nc", "size"},
                                Field{"pack_lhs", "flag"},
                                Field{"pack_rhs", "flag"},
                                Field{"edge_dots", "flag"},
                                Field{"prefetch", "flag"},
                                Field{"threads", "any, rows, columns, none"},
                                Field{"vec_unroll", "size or 0"},
                                Field{"vec_rows", "size or 0"},
                                Field{"vec_threads", "size or 0"}};
constexpr std::array kCubeFields{
    Field{"m_l0", "size"},          Field{"m_l1", "size"},
    Field{"k_l0", "size"},          Field{"k_l1", "size"},
    Field{"n_l0", "size"},          Field{"n_l1", "size"},
    Field{"split_k", "size"},       Field{"lhs_bypass", "flag"},
    Field{"rhs_bypass", "flag"},    Field{"double_buffer", "flag"},
    Field{"vec_size", "size or 0"}, Field{"vec_columns", "size or 0"}};

static thread_local Survey *survey = nullptr;

/// Takes "op<number>_" off the front of `name`, and gives the number.
static std::optional<int64_t> consumePrefix(StringRef &name) {
  StringRef rest = name;
  uint32_t number = 0;
  if (!rest.consume_front("op") || rest.consumeInteger(10, number) ||
      !rest.consume_front("_") || rest.starts_with("vec_"))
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
  return std::nullopt;
}

static Fields readTiling(Operation *op) {
  while (op->getParentOp() != nullptr)
    op = op->getParentOp();
  Fields fields;
  if (auto tiling = op->getAttrOfType<DictionaryAttr>(TileDialect::kTilingAttr))
    for (NamedAttribute field : tiling)
      if (std::optional<Setting> setting = toSetting(field.getValue()))
        fields[field.getName().str()] = *setting;
  return fields;
}

/// What `field` takes, in words, if it does not take `setting`.
static std::optional<std::string> findMisfit(const Field &field,
                                             const Setting &setting) {
  if (field.takes == "flag")
    return std::holds_alternative<bool>(setting)
               ? std::nullopt
               : std::optional<std::string>("True or False");
  if (field.takes.starts_with("size")) {
    int64_t least = field.takes == "size" ? 1 : 0;
    const auto *size = std::get_if<int64_t>(&setting);
    if (size != nullptr && *size >= least && *size <= INT32_MAX)
      return std::nullopt;
    return "an integer from " + std::to_string(least) + " to 2^31 - 1";
  }
  const auto *word = std::get_if<std::string>(&setting);
  if (word != nullptr &&
      llvm::is_contained(llvm::split(field.takes, ", "), *word))
    return std::nullopt;
  return "one of " + field.takes.str();
}

/// The planners count on values that `verifyTiling` would pass, and a search
/// also asks about those in a record that was edited.
static void refuseMisfits(TilingSpace &space) {
  space.resolve = [resolve = std::move(space.resolve)](const Fields &fields) {
    auto misfits = [&](const Field &field) {
      auto found = fields.find(std::string_view(field.name));
      return found != fields.end() && findMisfit(field, found->second);
    };
    return llvm::any_of(kCpuFields, misfits) ||
                   llvm::any_of(kCubeFields, misfits)
               ? std::nullopt
               : resolve(fields);
  };
}

static Location placeOfKernel(ModuleOp module) {
  return module.getBody()->empty() ? module.getLoc()
                                   : module.getBody()->front().getLoc();
}

LogicalResult verifyTiling(ModuleOp module, bool isCube) {
  Attribute attr = module->getAttr(TileDialect::kTilingAttr);
  auto tiling = dyn_cast_if_present<DictionaryAttr>(attr);
  Location loc = placeOfKernel(module);
  if (!tiling)
    return attr ? emitError(loc, "a tiling is a dictionary") : success();
  ArrayRef<Field> known = isCube ? ArrayRef<Field>(kCubeFields) : kCpuFields;
  for (NamedAttribute entry : tiling) {
    StringRef name = entry.getName().getValue();
    consumePrefix(name);
    const Field *field = llvm::find_if(
        known, [&](const Field &each) { return each.name == name; });
    if (field == known.end())
      return emitError(loc)
             << "a tiling for the " << (isCube ? "cube" : "CPU")
             << " has no field '" << entry.getName().getValue()
             << "'; its fields are "
             << llvm::join(
                    llvm::map_range(
                        known, [](const Field &each) { return each.name; }),
                    ", ");
    if (std::optional<std::string> takes = findMisfit(
            *field, toSetting(entry.getValue()).value_or(Setting(-1L))))
      return emitError(loc) << "the tiling's '" << entry.getName().getValue()
                            << "' must be " << *takes;
  }
  emitRemark(loc) << "a tiling is in force, from tuning or from with_tiling";
  return success();
}

std::optional<MatmulChoices> MatmulChoices::of(ModuleOp module, int64_t count) {
  Fields all = readTiling(module);
  for (StringRef name : llvm::make_first_range(all))
    if (std::optional<int64_t> number = consumePrefix(name); number >= count) {
      emitError(placeOfKernel(module))
          << "the tiling has fields for op" << *number
          << ", and the kernel's matmuls number " << count << ", from op0";
      return std::nullopt;
    }
  return MatmulChoices(std::move(all), count);
}

Fields MatmulChoices::next() {
  ++current;
  Fields own;
  for (const auto &[whole, setting] : all) {
    StringRef name = whole;
    if (std::optional<int64_t> number = consumePrefix(name); !number)
      own.try_emplace(name.str(), setting);
    else if (number == current)
      own[name.str()] = setting;
  }
  return own;
}

void MatmulChoices::offer(function_ref<TilingSpace()> describe) const {
  if (survey == nullptr)
    return;
  TilingSpace &space = survey->spaces.emplace_back(describe());
  if (count > 1)
    space.prefix = "op" + std::to_string(current) + "_";
}

int64_t chooseForVectors(Operation *op, StringRef name,
                         ArrayRef<int64_t> options) {
  auto forced = readTiling(op).get<int64_t>(name, 0);
  if (survey != nullptr && !options.empty()) {
    std::set<int64_t> &offered = survey->vectorOptions[name.str()];
    offered.insert({0, forced});
    offered.insert(options.begin(), options.end());
    survey->vectorsChosen[name.str()] = forced;
  }
  return forced;
}

std::vector<int64_t> sizesUpTo(int64_t size, int64_t least, int64_t most) {
  std::vector<int64_t> sizes;
  for (int64_t each = least; each < size && each <= most; each *= 2)
    sizes.push_back(each);
  if (size <= most)
    sizes.push_back(size);
  return sizes;
}

Survey::Survey() { survey = this; }
Survey::~Survey() { survey = nullptr; }

bool Survey::isUnderWay() { return survey != nullptr; }

std::vector<TilingSpace> Survey::finish() {
  if (!vectorOptions.empty()) {
    TilingSpace &space = spaces.emplace_back();
    for (const auto &[name, options] : vectorOptions)
      space.options.emplace_back(name, toSettings(llvm::to_vector(options)));
    space.chosen = {vectorsChosen, 1};
    space.resolve = [chosen = vectorsChosen](Fields fields) {
      for (const auto &[name, value] : chosen)
        fields.try_emplace(name, int64_t{0});
      return TilingSpace::Point{fields, 1};
    };
  }
  llvm::for_each(spaces, refuseMisfits);
  return std::move(spaces);
}

} // namespace fractile
