//===- BuildId.cpp - Tells one build of the compiler from another ---------===//

#include "compiler/driver/BuildId.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"

#include <link.h>

namespace fractile {

namespace {
struct Query {
  uintptr_t address;
  std::string id = {};
};
} // namespace

/// Reads the linker's hash of a loaded file, if the file holds the address.
static int readBuildId(dl_phdr_info *file, size_t, void *data) {
  auto &query = *static_cast<Query *>(data);
  llvm::ArrayRef segments(file->dlpi_phdr, file->dlpi_phnum);
  if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD &&
               query.address - file->dlpi_addr - segment.p_vaddr <
                   segment.p_memsz;
      }))
    return 0;
  for (const ElfW(Phdr) &segment : segments)
    for (size_t at = 0; segment.p_type == PT_NOTE && at < segment.p_memsz;) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto *start = reinterpret_cast<const char *>(file->dlpi_addr +
                                                         segment.p_vaddr + at);
      const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(start);
      size_t head = llvm::alignTo(sizeof(*note) + note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID)
        query.id = llvm::toHex(llvm::StringRef(start + head, note->n_descsz),
                               /*LowerCase=*/true);
      at += llvm::alignTo(head + note->n_descsz, 4);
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

std::string llvmVersion() { return LLVM_VERSION_STRING; }

} // namespace fractile
