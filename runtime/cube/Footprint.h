//===- Footprint.h - The memory that each instruction uses ------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_CUBE_FOOTPRINT_H
#define FRACTILE_RUNTIME_CUBE_FOOTPRINT_H

#include "runtime/cube/check/Checker.h"

namespace fractile::runtime::cube {

/// Checks that what an instruction reads and writes lies in the chip's buffers,
/// and tells the checker of it. Methods throw `Fault`.
class Footprint {
public:
  /// `checker` may be null.
  Footprint(const Chip &chip, Checker *checker)
      : chip(chip), checker(checker) {}

  template <typename Work>
  void add(const Site &place, const Work &work) {
    site = place;
    add(work);
  }

  /// Gives the end of what this core has used of each buffer.
  BySpace<int64_t> endCore();

  /// The same for any core so far.
  BySpace<int64_t> peak{};

private:
  void add(const Copy &copy);
  void add(const Unfold &unfold);
  void add(const Fill &fill);
  void add(const Iota &iota);
  void add(const Apply &apply);
  void add(const Reduce &reduce);
  void add(const Mmad &mmad);

  void requireSizes(Space space, int64_t rows, int64_t columns) const;
  void requireInTile(const Window &window, size_t axis, int64_t first,
                     int64_t count) const;
  void occupy(Space space, int64_t offset, int64_t bytes);
  void use(const Region &region, Checker::Use how, bool mustBeWritten);
  void use(const Rows &buffer, int64_t rows, int64_t columns, Checker::Use how,
           bool mustBeWritten);

  const Chip &chip;
  Checker *checker;
  Site site{};
  BySpace<int64_t> used{};
};

} // namespace fractile::runtime::cube

#endif // FRACTILE_RUNTIME_CUBE_FOOTPRINT_H
