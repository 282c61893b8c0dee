//===- Survey.cpp - Collects the choices that passes could make -----------===//

#include "compiler/target/Survey.h"

namespace fractile {

void Survey::addForVectors(llvm::StringRef name,
                           llvm::ArrayRef<Setting> options,
                           const Setting &chosen) {
  std::set<Setting> &offered = vectorOptions[name.str()];
  offered.insert({int64_t{0}, chosen});
  offered.insert(options.begin(), options.end());
  vectorsChosen[name.str()] = chosen;
}

/// The planners count on values that `verifyTiling` would pass, and a search
/// also asks about those in a record that was edited.
static void refuseMisfits(TilingSpace &space,
                          llvm::ArrayRef<TilingField> known) {
  space.resolve = [known,
                   resolve = std::move(space.resolve)](const Fields &fields) {
    auto misfits = [&](const TilingField &field) {
      auto found = fields.find(field.name);
      return found != fields.end() && field.findMisfit(found->second);
    };
    return llvm::any_of(known, misfits) ? std::nullopt : resolve(fields);
  };
}

std::vector<TilingSpace> Survey::finish(llvm::ArrayRef<TilingField> fields) {
  if (!vectorOptions.empty()) {
    TilingSpace &space = spaces.emplace_back();
    for (const auto &[name, options] : vectorOptions)
      space.options.emplace_back(name,
                                 std::vector(options.begin(), options.end()));
    space.chosen = {vectorsChosen, 1};
    space.resolve = [chosen = vectorsChosen](Fields point) {
      for (const auto &[name, value] : chosen)
        point.try_emplace(name, int64_t{0});
      // A shape says all that the other sizes of a tile would.
      if (!point.get<std::vector<int64_t>>("vec_shape", {}).empty())
        for (auto &[name, value] : point)
          if (name.starts_with("vec_") && name != "vec_shape")
            value = int64_t{0};
      return TilingSpace::Point{point, 1};
    };
  }
  for (TilingSpace &space : spaces)
    refuseMisfits(space, fields);
  return std::move(spaces);
}

} // namespace fractile
