//===- Process.cpp - Forks, loaded libraries, and room for threads --------===//

#include "runtime/os/Process.h"
#include "runtime/os/Pages.h"

#include <csignal>
#include <dlfcn.h>
#include <fstream>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <sstream>
#include <string>
#include <unistd.h>

namespace fractile::runtime::os {

bool mayBeForked() {
  constexpr unsigned long forkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  // The flags are the seventh field after the command's name.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i)
    fields >> skipped;
  unsigned long flags = 0;
  return !(fields >> flags) || (flags & forkedWithoutExec) != 0;
}

bool onFork(void (*before)(), void (*inParent)(), void (*inChild)()) {
  return pthread_atfork(before, inParent, inChild) == 0;
}

bool isMainThread() { return gettid() == getpid(); }

void *findSymbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

bool hasRoomForThreads(int count, size_t stackBytes) {
  // For the guard page and the thread's own variables.
  constexpr size_t overhead = 1 << 20;
  if (pthread_attr_t defaults;
      stackBytes == 0 && pthread_attr_init(&defaults) == 0) {
    pthread_attr_getstacksize(&defaults, &stackBytes);
    pthread_attr_destroy(&defaults);
  }
  return count == 0 || hasRoom((stackBytes + overhead) * count * 2);
}

namespace {
/// A thread that waits at a gate and ends.
struct StandIn {
  pthread_t thread;
  pid_t id;
  std::mutex *gate;

  static void *run(void *self) {
    auto &standIn = *static_cast<StandIn *>(self);
    standIn.id = gettid();
    std::scoped_lock passed(*standIn.gate);
    return nullptr;
  }
};
} // namespace

bool canStartThreads(int count, size_t stackBytes) {
  std::unique_ptr<StandIn[]> standIns(new (std::nothrow) StandIn[count]);
  if (!standIns || !hasRoomForThreads(count, stackBytes))
    return false;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stackBytes > 0)
    pthread_attr_setstacksize(&attributes, stackBytes);
  std::mutex gate;
  int started = 0;
  for (std::scoped_lock closed(gate); started < count; ++started) {
    StandIn &next = standIns[started];
    next.gate = &gate;
    if (pthread_create(&next.thread, &attributes, StandIn::run, &next) != 0)
      break;
  }
  pthread_attr_destroy(&attributes);
  for (int i = 0; i < started; ++i) {
    pthread_join(standIns[i].thread, nullptr);
    // A thread counts against the limits for a moment after it is joined. The
    // wait is bounded, since a debugger may keep it longer.
    for (int tries = 1000;
         tries > 0 && tgkill(getpid(), standIns[i].id, 0) == 0; --tries)
      usleep(10);
  }
  return started == count;
}

} // namespace fractile::runtime::os
