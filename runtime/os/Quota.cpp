//===- Quota.cpp - The CPU time that control groups allow -----------------===//

#include "runtime/os/Quota.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace fractile::runtime::os {

namespace {
struct Mount {
  /// The group that is seen at `folder`; empty for the top.
  std::string group;
  std::string folder;
};
} // namespace

static bool listsCpu(const std::string &names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

/// The usual place, and any other where the hierarchy is mounted.
static std::vector<Mount> findMounts(const std::string &root, bool isUnified) {
  std::vector<Mount> mounts{
      {"", isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu"}};
  std::ifstream table(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields(line);
    std::string skipped, group, folder, type, options;
    fields >> skipped >> skipped >> skipped >> group >> folder;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (isUnified ? type == "cgroup2" : type == "cgroup" && listsCpu(options))
      mounts.push_back({group == "/" ? "" : group, folder});
  }
  return mounts;
}

/// A group without a quota has "max" or -1 in its place.
static std::optional<int64_t> readGroup(const std::string &folder,
                                        bool isUnified) {
  int64_t quota = 0, period = 0;
  if (isUnified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return (quota - 1) / period + 1;
}

std::optional<int64_t> readCpuQuota(const std::string &root) {
  std::optional<int64_t> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, group;
       std::getline(groups, number, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    bool isUnified = controllers.empty();
    if (!isUnified && !listsCpu(controllers))
      continue;
    for (const Mount &mount : findMounts(root, isUnified)) {
      std::string path = group + "/";
      if (!path.starts_with(mount.group + "/"))
        continue;
      path.erase(0, mount.group.size());
      std::string top = root + mount.folder;
      while (!path.empty()) {
        path.resize(path.rfind('/'));
        if (std::optional<int64_t> cores = readGroup(top + path, isUnified))
          least = std::min(*cores, least.value_or(*cores));
      }
    }
  }
  return least;
}

} // namespace fractile::runtime::os
