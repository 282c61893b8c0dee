//===- Pages.cpp - What memory the system has to give ---------------------===//

#include "runtime/os/Pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace fractile::runtime::os {

int64_t physicalBytes() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

int openMemoryFile() { return memfd_create("fractile", MFD_CLOEXEC); }

void adviseHugePages(std::byte *memory, int64_t bytes) {
  int64_t skip = -reinterpret_cast<intptr_t>(memory) & (kHugePage - 1);
  if (memory != nullptr && bytes - skip >= kHugePage)
    madvise(memory + skip, bytes - skip, MADV_HUGEPAGE);
}

Mapping::Mapping(size_t bytes)
    : start(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1,
                 0)),
      bytes(bytes) {
  if (start == MAP_FAILED)
    start = nullptr;
}

Mapping::~Mapping() {
  if (start != nullptr)
    munmap(start, bytes);
}

} // namespace fractile::runtime::os
