//===- BuildId.cpp - Tells one build from another -------------------------===//

#include "runtime/os/BuildId.h"

#include <algorithm>
#include <fmt/ranges.h>
#include <link.h>
#include <span>

namespace fractile::runtime::os {

namespace {
struct Query {
  uintptr_t address;
  std::string id = {};
};
} // namespace

static size_t inWords(size_t bytes) { return (bytes + 3) / 4 * 4; }

/// Reads the linker's hash of a loaded file, if the file holds the address.
static int readBuildId(dl_phdr_info *file, size_t, void *data) {
  auto &query = *static_cast<Query *>(data);
  std::span segments(file->dlpi_phdr, file->dlpi_phnum);
  if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD &&
               query.address - file->dlpi_addr - segment.p_vaddr <
                   segment.p_memsz;
      }))
    return 0;
  for (const ElfW(Phdr) &segment : segments)
    for (size_t at = 0; segment.p_type == PT_NOTE && at < segment.p_memsz;) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto *start = reinterpret_cast<const uint8_t *>(
          file->dlpi_addr + segment.p_vaddr + at);
      const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(start);
      size_t head = inWords(sizeof(*note) + note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID)
        query.id = fmt::format(
            "{:02x}", fmt::join(std::span(start + head, note->n_descsz), ""));
      at += inWords(head + note->n_descsz);
    }
  return 1;
}

const std::string &buildId() {
  static const auto *id = [] {
    Query query{reinterpret_cast<uintptr_t>(readBuildId)};
    dl_iterate_phdr(readBuildId, &query);
    return new std::string(query.id);
  }();
  return *id;
}

} // namespace fractile::runtime::os
