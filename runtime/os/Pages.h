//===- Pages.h - What memory the system has to give -------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_PAGES_H
#define FRACTILE_RUNTIME_OS_PAGES_H

#include <cstddef>
#include <cstdint>

namespace fractile::runtime::os {

inline constexpr int64_t kHugePage = 2 << 20;

int64_t physicalBytes();

/// Asks for huge pages for as much of the memory as they could hold.
void adviseHugePages(std::byte *memory, int64_t bytes);

/// The descriptor of a new file that lives in memory alone, or -1 with `errno`
/// set.
int openMemoryFile();

/// Address space, which counts against the process's limits but takes no
/// memory until it is touched.
class Mapping {
public:
  explicit Mapping(size_t bytes);
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping();

  /// Null if it was refused.
  void *data() const { return start; }

private:
  void *start;
  size_t bytes;
};

/// Whether the process's limits, such as `ulimit -v`, leave it so much more.
inline bool hasRoom(size_t bytes) { return Mapping(bytes).data() != nullptr; }

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_PAGES_H
