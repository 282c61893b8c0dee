//===- Target.h - All that differs from one target to another ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_TARGET_TARGET_H
#define FRACTILE_COMPILER_TARGET_TARGET_H

#include "compiler/target/Machine.h"
#include "compiler/target/Tilings.h"
#include "runtime/launch/Launch.h"

#include "mlir/IR/DialectInterface.h"
#include "llvm/Support/Error.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace fractile {

class Survey;

/// How far a pipeline goes. Each stage includes those before it.
enum class Stage {
  /// Checked, fused and proved.
  Prepared,
  /// Planned, shared among threads and cut into blocks.
  Tiled,
  /// With operands packed; on the cube, with slots, addresses and flags.
  Layout,
  /// Loops over vectors and addresses, or over the cube's instructions.
  Vector,
  /// The LLVM dialect, or what a printer of source takes.
  Lowered
};

/// Gives the source text of a lowered module, or else emits a diagnostic.
using SourcePrinter = std::optional<std::string> (*)(mlir::Operation *module);

/// How a target's lowered IR becomes code.
struct Emitter {
  const Machine &machine;
  /// Code that only hands instructions to an emulator gains nothing from LLVM's
  /// optimisations.
  bool optimises = true;
  /// If it is set, the code is source text, and LLVM has no part in it.
  SourcePrinter printSource = nullptr;
};

class Target {
public:
  virtual ~Target() = default;

  /// The target of the module around `op`; "cpu" if it names none.
  static const Target &of(mlir::Operation *op);

  /// What messages call its kind, such as "CPU".
  virtual llvm::StringRef noun() const = 0;

  /// Its chip or its vector instructions, such as "AVX2".
  virtual llvm::StringRef model() const = 0;

  /// The dialect of its own ops.
  virtual llvm::StringRef dialect() const = 0;

  /// Whether its `Layout` stage can be edited and run as a kernel.
  virtual bool runsItsOwnIr() const { return false; }

  /// Whether it heeds `tile.place`.
  virtual bool placesTiles() const { return false; }

  /// Adds the passes that take a verified kernel to `stage`, short of emit/.
  /// Those that choose report to `survey`, if there is one.
  virtual void addPasses(mlir::OpPassManager &passes, Stage stage,
                         Survey *survey) const = 0;

  virtual llvm::ArrayRef<TilingField> tilingFields() const = 0;

  virtual Emitter emitter() const = 0;

  /// Runs the code that the emitter made.
  virtual runtime::Outcome run(const runtime::Signature &signature,
                               runtime::Entry entry,
                               std::span<runtime::Argument> arguments,
                               const runtime::LaunchOptions &options) const = 0;
};

/// The targets that one folder provides. driver/Targets.cpp lists the families.
struct TargetFamily {
  /// Gives null if the name is not one of its own.
  std::unique_ptr<Target> (*create)(llvm::StringRef name);
  /// Its names, for a message that lists them all.
  std::string (*describeNames)();
  void (*registerDialects)(mlir::DialectRegistry &registry);
  void (*registerPasses)();
};

/// How passes get from a name to a target, without knowing the list. The driver
/// gives the `tile` dialect one.
class TargetFinder : public mlir::DialectInterface::Base<TargetFinder> {
public:
  explicit TargetFinder(mlir::Dialect *dialect) : Base(dialect) {}

  static const TargetFinder &of(mlir::MLIRContext *context);

  /// The target lives for good.
  virtual llvm::Expected<const Target &> find(llvm::StringRef name) const = 0;
};

/// The name in the module around `op`, or an empty one.
llvm::StringRef targetNameOf(mlir::Operation *op);

} // namespace fractile

#endif // FRACTILE_COMPILER_TARGET_TARGET_H
