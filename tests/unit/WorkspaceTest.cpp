//===- WorkspaceTest.cpp - Scratch memory ---------------------------------===//

#include "runtime/launch/Workspace.h"

#include "runtime/abi/Abi.h"

#include <gtest/gtest.h>

using namespace fractile::runtime;

namespace {

TEST(Workspace, ReusesWhatWasReleased) {
  Workspace workspace;
  void *first = workspace.acquire(1000);
  void *second = workspace.acquire(1000);
  EXPECT_NE(first, second);
  EXPECT_EQ(reinterpret_cast<intptr_t>(second) % kAlignment, 0);
  workspace.release(first);
  EXPECT_EQ(workspace.acquire(500), first);
}

TEST(Workspace, StaysNearItsPeakUse) {
  Workspace workspace;
  for (int64_t megabytes = 2; megabytes <= 40; megabytes += 2)
    workspace.release(workspace.acquire(megabytes << 20));
  EXPECT_EQ(workspace.size(), 40 << 20);
  workspace.reset();
  EXPECT_EQ(workspace.size(), 0);
}

TEST(Workspace, RefusesTheImpossible) {
  EXPECT_EQ(Workspace().acquire(INT64_MAX), nullptr);
  EXPECT_EQ(Workspace().acquire(-1), nullptr);
}

} // namespace
