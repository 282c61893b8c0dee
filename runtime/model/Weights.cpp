//===- Weights.cpp - A mapped file of weights -----------------------------===//

#include "runtime/model/Weights.h"

#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace fractile::runtime::model {

uint64_t checksumOf(std::string_view data) {
  using Words = std::array<uint64_t, 8>;
  Words sums{}, sumsOfSums{};
  auto add = [&](const char *bytes) {
    Words words;
    std::memcpy(words.data(), bytes, sizeof(words));
#pragma GCC unroll 8
    for (size_t i = 0; i < words.size(); ++i) {
      // The upper half counts twice, so that two flipped signs do not cancel.
      sums[i] += words[i] ^ (words[i] >> 32);
      sumsOfSums[i] += sums[i];
    }
  };
  for (; data.size() >= sizeof(Words); data.remove_prefix(sizeof(Words)))
    add(data.data());
  std::array<char, sizeof(Words)> rest{};
  data.copy(rest.data(), rest.size());
  add(rest.data());
  uint64_t mixed = 0;
  for (const Words &words : {sums, sumsOfSums})
    for (uint64_t word : words)
      mixed = (mixed ^ (mixed >> 29) ^ word) * 0x9e3779b97f4a7c15;
  return mixed >> 1;
}

Weights::~Weights() {
  if (!file.empty())
    munmap(const_cast<char *>(file.data()), file.size());
}

std::optional<std::string> Weights::map(const char *path,
                                        const Contents &expected) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return std::generic_category().message(errno);
  struct stat status{};
  bool isFile = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                status.st_size > 0;
  void *memory = mmap(nullptr, status.st_size, PROT_READ,
                      MAP_SHARED | MAP_POPULATE, descriptor, 0);
  int error = errno;
  close(descriptor);
  if (memory != MAP_FAILED)
    file = {static_cast<const char *>(memory),
            static_cast<size_t>(status.st_size)};
  else if (isFile)
    return std::generic_category().message(error);

  if (!file.starts_with(expected.header))
    return "it is not the file that was exported with this library";
  std::string_view data = file.substr(expected.header.size());
  if (std::ssize(data) < expected.dataBytes)
    return "it is cut short";
  if (std::ssize(data) > expected.dataBytes ||
      checksumOf(data) != expected.checksum)
    return "it is damaged";
  for (int64_t offset : expected.offsets)
    addresses.push_back(data.data() + offset);
  return std::nullopt;
}

} // namespace fractile::runtime::model
