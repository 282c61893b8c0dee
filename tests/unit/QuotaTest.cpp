//===- QuotaTest.cpp - Quotas, in a mock of the system's files ------------===//

#include "runtime/os/Quota.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <map>

namespace {

std::optional<int64_t>
quotaWith(const std::map<std::string, std::string> &files) {
  std::string root = testing::TempDir() + "quotaXXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  for (const auto &[name, text] : files) {
    std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  std::optional<int64_t> cores = fractile::runtime::os::readCpuQuota(root);
  std::filesystem::remove_all(root);
  return cores;
}

TEST(Quota, IsTheLeastOfAllGroupsAbove) {
  EXPECT_EQ(quotaWith({{"/proc/self/cgroup", "0::/a/b:c/d"},
                       {"/sys/fs/cgroup/cpu.max", "800000 100000"},
                       {"/sys/fs/cgroup/a/cpu.max", "250000 100000"},
                       {"/sys/fs/cgroup/a/b:c/cpu.max", "400000 100000"},
                       {"/sys/fs/cgroup/a/b:c/d/cpu.max", "max 100000"},
                       {"/sys/fs/cgroup/other/cpu.max", "1 100000"}}),
            3);
}

TEST(Quota, OfVersion1InAContainer) {
  EXPECT_EQ(
      quotaWith(
          {{"/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f/job"},
           {"/proc/self/mountinfo", "9 8 0:3 /docker/1f /groups ro master:7 - "
                                    "cgroup cgroup rw,cpu,cpuacct"},
           {"/groups/cpu.cfs_quota_us", "-1"},
           {"/groups/cpu.cfs_period_us", "100000"},
           {"/groups/job/cpu.cfs_quota_us", "100000"},
           {"/groups/job/cpu.cfs_period_us", "50000"}}),
      2);
}

TEST(Quota, MayBeAbsent) {
  EXPECT_EQ(quotaWith({}), std::nullopt);
  EXPECT_EQ(quotaWith({{"/proc/self/cgroup", "0::/"},
                       {"/sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
}

} // namespace
