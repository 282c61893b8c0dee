//===- Quota.h - The CPU time that control groups allow ---------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_QUOTA_H
#define FRACTILE_RUNTIME_OS_QUOTA_H

#include <cstdint>
#include <optional>
#include <string>

namespace fractile::runtime::os {

/// The cores that this process could keep busy, rounded up: the least quota of
/// its group and of those above it, in either version. `root` stands for "/".
std::optional<int64_t> readCpuQuota(const std::string &root = "");

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_QUOTA_H
