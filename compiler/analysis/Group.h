//===- Group.h - Statements that can run together, a block at a time ------===//

#ifndef FRACTILE_COMPILER_ANALYSIS_GROUP_H
#define FRACTILE_COMPILER_ANALYSIS_GROUP_H

#include "compiler/analysis/Statement.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace fractile {

/// An axis along which a group falls into blocks that do not depend on each
/// other. A statement that lacks it writes a local buffer, and each block
/// repeats it.
struct Cut {
  /// The sizes that its statements have along it.
  Forms sizes;
  /// Which axis it is of each statement, and of each buffer that is written.
  llvm::DenseMap<mlir::Operation *, unsigned> axes;
  llvm::DenseMap<mlir::Value, unsigned> rootAxes;
  /// Whether the sizes are known to be equal, and the same in every iteration
  /// of the group's loops.
  bool isEven = false;

  std::optional<unsigned> axisOf(mlir::Operation *statement) const {
    auto found = axes.find(statement);
    return found == axes.end() ? std::nullopt : std::optional(found->second);
  }
};

/// What one statement reads and writes. The first use is its destination.
struct Uses {
  struct Use {
    Access access;
    mlir::Value root;
    Axes axes;
  };

  explicit Uses(tile::StatementOp statement);

  tile::StatementOp statement;
  llvm::SmallVector<Use, 4> all;
};

/// Some statements, and the buffers that live only among them.
class Group {
public:
  /// `units` are ops of one block, in order, and hold the statements. It refers
  /// to `members`, which are in order too.
  Group(llvm::ArrayRef<mlir::Operation *> units,
        llvm::ArrayRef<const Uses *> members);

  /// Those along the axes of the last statement that has a result.
  llvm::SmallVector<Cut> findCuts() const;

  llvm::SmallVector<mlir::Operation *> units;
  llvm::SmallVector<const Uses *> members;
  llvm::SetVector<mlir::Value> locals;

private:
  class Search;

  bool isLocal(mlir::Value root,
               const llvm::DenseSet<mlir::Operation *> &own) const;
  bool isInvariant(const LinearForm &form) const;

  /// Each buffer that is written, with every use of it.
  llvm::MapVector<
      mlir::Value,
      llvm::SmallVector<std::pair<const Uses *, const Uses::Use *>, 4>>
      written;
};

/// Keeps the `Uses` of statements, for a search among many groups.
class UseCache {
public:
  const Uses *of(tile::StatementOp statement);
  /// The group of all the statements in `units`.
  Group group(llvm::ArrayRef<mlir::Operation *> units);

private:
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<Uses>> known;
};

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_GROUP_H
