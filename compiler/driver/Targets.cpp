//===- Targets.cpp - The list of targets ----------------------------------===//

#include "compiler/driver/Targets.h"

#include "compiler/c/CTarget.h"
#include "compiler/cpu/CpuTarget.h"
#include "compiler/cube/CubeTarget.h"
#include "dialect/tile/Tile.h"

#include "llvm/ADT/StringExtras.h"

#include <mutex>

using namespace mlir;

namespace fractile {

constexpr std::array kFamilies{&kCpuFamily, &kCFamily, &kCubeFamily};

ArrayRef<const TargetFamily *> targetFamilies() { return kFamilies; }

static std::mutex mutex;

/// Never destroyed: a kernel may still be running at exit.
static llvm::StringMap<std::unique_ptr<Target>> &knownTargets() {
  static auto *targets = new llvm::StringMap<std::unique_ptr<Target>>;
  return *targets;
}

llvm::Expected<const Target &> findTarget(StringRef name) {
  std::scoped_lock lock(mutex);
  if (auto found = knownTargets().find(name); found != knownTargets().end())
    return *found->second;
  SmallVector<std::string> names;
  for (const TargetFamily *family : kFamilies) {
    if (std::unique_ptr<Target> target = family->create(name))
      return *(knownTargets()[name] = std::move(target));
    names.push_back(family->describeNames());
  }
  return llvm::createStringError("unknown target '" + name + "'; use " +
                                 llvm::join(names, ", or "));
}

void addTarget(StringRef name, std::unique_ptr<Target> target) {
  std::scoped_lock lock(mutex);
  knownTargets().try_emplace(name, std::move(target));
}

namespace {
struct ListedTargets : TargetFinder {
  using TargetFinder::TargetFinder;

  llvm::Expected<const Target &> find(StringRef name) const override {
    return findTarget(name);
  }
};
} // namespace

void registerTargets(DialectRegistry &registry) {
  for (const TargetFamily *family : kFamilies)
    family->registerDialects(registry);
  registry.addExtension(+[](MLIRContext *, tile::TileDialect *dialect) {
    dialect->addInterfaces<ListedTargets>();
  });
}

} // namespace fractile
