//===- Instructions.h - What generated code asks of the chip ----*- C++ -*-===//
//
// An instruction is a header and then the struct of its opcode. Every field is
// one 64-bit word, and generated code stores them in this order. Answers
// replace the first words.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_CUBE_ISA_INSTRUCTIONS_H
#define FRACTILE_RUNTIME_CUBE_ISA_INSTRUCTIONS_H

#include "runtime/abi/Functions.h"
#include "runtime/cube/isa/Chip.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <variant>

namespace fractile::runtime::cube {

/// The number of a kind of instruction; see `kOpcodeOf`.
using Opcode = int64_t;

/// A line of the user's source.
struct Site {
  const char *file;
  int64_t line;
};

struct Header {
  Site site;
  Opcode opcode;
  Pipe pipe;
  size_t member;
};

/// One axis of a window. Its element i is index `first + i * step` of an axis
/// laid out as in `Axis`, here in bytes.
struct Run {
  int64_t first;
  int64_t step;
  int64_t stride;
  int64_t block;
  int64_t inner;

  int64_t offsetOf(int64_t i) const {
    int64_t index = first + i * step;
    return index / block * stride + index % block * inner;
  }
};

/// A matrix in some memory.
struct Window {
  Space space;
  int64_t dtypeWord;
  /// In GM the address of the whole buffer; on the chip 0.
  std::byte *base;
  int64_t offset;
  /// On the chip, the rows and columns of the tile that the window lies in. In
  /// GM, whether the kernel writes the buffer, and whether it starts unwritten.
  std::array<int64_t, 2> extra;
  std::array<Run, 2> runs;

  DType dtype() const { return static_cast<DType>(dtypeWord); }
  int64_t elementBytes() const { return byteSize(dtype()); }
  bool isWritten() const { return extra[0] != 0; }
  bool startsUnwritten() const { return extra[1] != 0; }
};

/// Elements of a row-major buffer on the chip; none if it has no rows. If it is
/// in GM it stands for one number, whose bits are its offset.
struct Rows {
  Space space;
  int64_t dtypeWord;
  int64_t offset;
  int64_t rows;
  int64_t columns;
  /// In elements: where (0, 0) lies, and the steps along each axis.
  int64_t first;
  std::array<int64_t, 2> steps;

  explicit operator bool() const { return rows != 0; }
  bool isNumber() const { return space == Space::GM; }
  DType dtype() const { return static_cast<DType>(dtypeWord); }

  int64_t offsetOf(int64_t row, int64_t column) const {
    return offset +
           (first + row * steps[0] + column * steps[1]) * byteSize(dtype());
  }

  Window window() const {
    int64_t bytes = byteSize(dtype());
    return {space,
            dtypeWord,
            nullptr,
            offsetOf(0, 0),
            {rows, columns},
            {{{0, 1, steps[0] * bytes, 1, 0}, {0, 1, steps[1] * bytes, 1, 0}}}};
  }
};

/// Starts a program on core 0 of a unit.
struct BeginPhase {
  Unit unit;
  int64_t cores;
};
/// Ends one core's program, and starts the next core's.
struct EndCore {};
/// A barrier across all cores.
struct EndPhase {};

inline constexpr int64_t kBitsOfOne = std::bit_cast<int32_t>(1.0F);

/// Moves a matrix, converting it if the dtypes differ.
struct Copy {
  Window source;
  Window dest;
  int64_t rows;
  int64_t columns;
  /// Nonzero to add to the destination.
  int64_t adds;
  /// What fixpipe does on the way: ReLU, after the fp32 of these bits and each
  /// column's scale have multiplied it.
  int64_t relu = 0;
  int64_t factorBits = kBitsOfOne;
  Rows scales = {};
  /// Added to what is rounded to an 8-bit integer.
  Rows offsets = {};
  /// The member whose UB a cube core writes.
  size_t peer = 0;
};

/// As `cube.unfold`. The source starts at the first channel.
struct Unfold {
  Window source;
  Window dest;
  int64_t firstPixel;
  int64_t pixels;
  int64_t channels;
  /// The image's height and width, and the position of pixel 0 in it.
  std::array<int64_t, 2> sizes;
  std::array<int64_t, 2> corner;
  int64_t across;
  std::array<int64_t, 2> steps;
  int64_t transposes;
};

struct Fill {
  Window dest;
  int64_t rows;
  int64_t columns;
  int64_t bits;
};

struct Iota {
  Rows dest;
  int64_t rows;
  int64_t columns;
  int64_t first;
  std::array<int64_t, 2> steps;
};

inline constexpr size_t kMostInputs = 3;

struct Apply {
  Rows dest;
  std::array<Rows, kMostInputs> inputs;
  int64_t rows;
  int64_t columns;
  Function function;
  int64_t isUnsigned;
};

struct Reduce {
  Rows acc;
  Rows source;
  int64_t rows;
  int64_t columns;
  Function function;
  int64_t isUnsigned;
  int64_t axis;
  /// Nonzero to leave out what `acc` holds.
  int64_t sets = 0;
};

struct Mmad {
  Window lhs;
  Window rhs;
  Window acc;
  int64_t m;
  int64_t k;
  int64_t n;
  int64_t accumulates;
  Rows bias = {};
};

struct Flag {
  Pipe from;
  Pipe to;
  int64_t id;

  size_t number() const {
    return (static_cast<size_t>(from) * kPipes + static_cast<size_t>(to)) *
               kFlagIds +
           id;
  }
};
inline constexpr size_t kFlags = kPipes * kPipes * kFlagIds;

struct SetFlag : Flag {};
struct WaitFlag : Flag {};
struct Barrier {};

struct CrossFlag {
  int64_t id;
};
struct SetCrossFlag : CrossFlag {};
struct WaitCrossFlag : CrossFlag {};

/// The scalar unit does these at once; see the ops of the same names.
struct Scalar {};
struct Turn : Scalar {
  int64_t id;
  int64_t count;
};
struct Most : Scalar {
  int64_t id;
  int64_t value;
};
struct Weigh : Scalar {
  int64_t cycles;
};
inline constexpr size_t kMostIndices = 12;
struct Enlist : Scalar {
  int64_t steps;
  std::array<int64_t, kMostIndices> indices;
};
struct Share : Scalar {};
struct Fetch : Scalar {
  int64_t step;
};
struct Claim : Scalar {
  int64_t id;
  int64_t owner;
  int64_t first;
  int64_t count;
};
struct Overlap : Scalar {};

using Operation = std::variant<BeginPhase, EndCore, EndPhase, Copy, Fill, Iota,
                               Apply, Reduce, Mmad, Unfold, SetFlag, WaitFlag,
                               Barrier, SetCrossFlag, WaitCrossFlag, Turn, Most,
                               Weigh, Enlist, Share, Fetch, Claim, Overlap>;

template <typename Kind>
inline constexpr Opcode kOpcodeOf = Operation(Kind{}).index();

/// What reports call an instruction that moves or computes data.
template <typename Kind>
inline constexpr std::string_view kWorkName;
template <>
inline constexpr std::string_view kWorkName<Copy> = "copy";
template <>
inline constexpr std::string_view kWorkName<Fill> = "fill";
template <>
inline constexpr std::string_view kWorkName<Iota> = "iota";
template <>
inline constexpr std::string_view kWorkName<Apply> = "apply";
template <>
inline constexpr std::string_view kWorkName<Reduce> = "reduce";
template <>
inline constexpr std::string_view kWorkName<Mmad> = "mmad";
template <>
inline constexpr std::string_view kWorkName<Unfold> = "unfold";

template <typename Kind>
inline constexpr bool kIsWork = !kWorkName<Kind>.empty();

inline constexpr int64_t kMostWords =
    (sizeof(Header) + sizeof(Operation)) / sizeof(int64_t);

struct Instruction {
  Site site;
  Lane lane;
  Operation operation;
  /// The waits for cross-core flags before it in its core's program.
  size_t gates = 0;
};

inline size_t ownerOfUb(const Instruction &instruction) {
  const auto *copy = std::get_if<Copy>(&instruction.operation);
  return copy != nullptr && copy->peer != 0 ? copy->peer
                                            : instruction.lane.member;
}

/// A window, with the part of it that an instruction reads or writes.
struct Region {
  const Window &window;
  int64_t rows;
  int64_t columns;
};

/// The region, grown to the end of its last fractals.
inline Region whole(const Window &window, int64_t rows, int64_t columns) {
  auto [height, width] = fractalOf(window.space, window.elementBytes());
  auto grow = [](int64_t first, int64_t count, int64_t side) {
    // Sides are powers of two.
    return count <= 0 ? count : count + (-(first + count) & (side - 1));
  };
  return {window, grow(window.runs[0].first, rows, height),
          grow(window.runs[1].first, columns, width)};
}

/// A load from L1 moves whole fractals, padding and all.
inline Region readOf(const Copy &copy) {
  Region written = whole(copy.dest, copy.rows, copy.columns);
  return copy.source.space == Space::L1
             ? Region{copy.source, written.rows, written.columns}
             : Region{copy.source, copy.rows, copy.columns};
}

inline Region readOf(const Unfold &unfold) {
  return {unfold.source,
          unfold.pixels > 0 ? unfold.sizes[0] * unfold.sizes[1] : 0,
          unfold.channels};
}

inline Region writeOf(const Unfold &unfold) {
  return unfold.transposes != 0
             ? whole(unfold.dest, unfold.channels, unfold.pixels)
             : whole(unfold.dest, unfold.pixels, unfold.channels);
}

inline int64_t bytesOf(const Region &region) {
  return region.rows * region.columns * region.window.elementBytes();
}

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_ISA_INSTRUCTIONS_H
