//===- VectorBuilder.h - Builds loads, stores and conversions ---*- C++ -*-===//

#ifndef FRACTILE_COMPILER_VECTOR_VECTORBUILDER_H
#define FRACTILE_COMPILER_VECTOR_VECTORBUILDER_H

#include "compiler/builders/AddressBuilder.h"
#include "compiler/target/Machine.h"

namespace fractile {

/// A vector of `width` lanes, of which the first `count` are in use. Width 1 is
/// a scalar.
struct Lanes {
  int64_t width;
  LinearForm count;

  static Lanes full(int64_t width) { return {width, width}; }
  bool isFull() const { return count == width; }
};

/// The vectors that code for the module around `op` may use.
const VectorIsa &isaOf(mlir::Operation *op);

/// Reaches the elements of tiles by byte address, at any alignment. In
/// registers every float but an `f64` is an `f32`; see Conversions.h.
class VectorBuilder : public AddressBuilder {
public:
  explicit VectorBuilder(mlir::Operation *op);
  /// With as many lanes as a register has of `element`.
  VectorBuilder(mlir::Operation *op, mlir::Type element);

  const VectorIsa isa;

  /// Touches only the lanes in use. A load gives zero in the others.
  mlir::Value loadBits(mlir::Value pointer, mlir::Type scalar,
                       const Lanes &lanes);
  void storeBits(mlir::Value bits, mlir::Value pointer, const Lanes &lanes);

  /// Stores the first lane of each, then the second of each, and so on.
  void storeWoven(llvm::ArrayRef<mlir::Value> parts, mlir::Value pointer,
                  const Lanes &lanes);

  /// The stored bits of the elements from `index` on along `axis`, at any
  /// stride. The lanes are at most `widestAlong` it, or without `picks` its
  /// `wordsAlong`. `picks` are each lane's indices on the last axes of a table.
  mlir::Value readAlong(const Access &access, llvm::ArrayRef<LinearForm> index,
                        unsigned axis, const Lanes &lanes,
                        llvm::ArrayRef<mlir::Value> picks = {});
  void writeAlong(mlir::Value bits, const Access &access,
                  llvm::ArrayRef<LinearForm> index, unsigned axis,
                  const Lanes &lanes);
  int64_t widestAlong(const Access &access, unsigned axis) const;

  /// Adjacent elements from `index` on, converted to or from register form.
  mlir::Value load(const Access &access, llvm::ArrayRef<LinearForm> index,
                   const Lanes &lanes);
  void store(mlir::Value value, const Access &access,
             llvm::ArrayRef<LinearForm> index, const Lanes &lanes);

  mlir::Value splat(mlir::Value scalar, int64_t width);
  mlir::Value splatConstant(mlir::TypedAttr scalar, int64_t width);
  mlir::Value shuffle(mlir::Value a, mlir::Value b,
                      llvm::ArrayRef<int64_t> picks);
  /// Joins a power of two of vectors, end to end.
  mlir::Value concatenate(llvm::ArrayRef<mlir::Value> parts);

  /// Covers `size` with pieces of each of the falling `steps` in turn, building
  /// `body(offset, length)`. A step of 0 takes all that is left. A step that is
  /// no multiple of `granule` comes last and is taken at most once.
  void
  cover(const LinearForm &size, llvm::ArrayRef<int64_t> steps, int64_t granule,
        llvm::function_ref<void(const LinearForm &, const LinearForm &)> body);

  using Carried = llvm::SmallVector<mlir::Value>;

  /// Builds `step(carried, i)` for each `i` below `count`, and gives what the
  /// last step leaves.
  Carried fold(const LinearForm &count, Carried carried,
               llvm::function_ref<void(Carried &, const LinearForm &)> step);

  /// True in the lanes in use.
  mlir::Value mask(const Lanes &lanes);

private:
  mlir::Value readFromWords(const Access &access,
                            llvm::ArrayRef<LinearForm> index,
                            const Lanes &lanes);
  mlir::Value readFrom(mlir::Value first, const Access &access, unsigned axis,
                       const Lanes &lanes);
  mlir::Value loadStrided(mlir::Value pointer, mlir::Type scalar,
                          int64_t stride, const Lanes &lanes);
  mlir::Value pickAlong(const Access &table, llvm::ArrayRef<LinearForm> index,
                        unsigned axis, const Lanes &lanes,
                        llvm::ArrayRef<mlir::Value> picks);
  mlir::Value bytesTo(const Access &table, unsigned axis, mlir::Value picked);
  mlir::Value gather(mlir::Value first, mlir::Value bytes, mlir::Type scalar,
                     const Lanes &lanes);
  /// `first + lane * step`, as `i64`.
  mlir::Value ramp(const LinearForm &first, const LinearForm &step,
                   int64_t width);
  mlir::Value laneAddresses(mlir::Value first, mlir::Value bytes);
};

/// The longest stride at which loads and shuffles beat a gather.
inline constexpr int64_t kMostShuffledStride = 4;

/// Whether it runs backwards, or at such a stride.
bool isShuffledAlong(const Access &access, unsigned axis);

/// The vectors of `isaOf`, as a matmul or a sort of such elements uses them.
VectorIsa isaFor(mlir::Operation *op, mlir::Type element);

/// Whether no one load gives the lanes.
bool isStridedAlong(const Access &access, unsigned axis);

/// Whether one plain load gives `width` lanes of each leaf of `tile`.
bool loadsVectorsAlong(mlir::Value tile, unsigned axis, int64_t width);

/// `scalar` itself for width 1, else a vector of it.
mlir::Type withWidth(mlir::Type scalar, int64_t width);
int64_t widthOf(mlir::Value value);

} // namespace fractile

#endif // FRACTILE_COMPILER_VECTOR_VECTORBUILDER_H
