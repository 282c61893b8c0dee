//===- Confine.cpp - Runs code that cannot survive a lack of memory -------===//

#include "runtime/os/Confine.h"
#include "runtime/os/Pages.h"

#include <atomic>
#include <cfenv>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

namespace fractile::runtime::os {

constexpr size_t kGuardBytes = 64 << 10;

static struct {
  std::atomic<pthread_t> thread;
  std::atomic<std::new_handler> usualHandler;
  void (*work)(void *);
  void *state;
  ucontext_t outside;
  Ending ending;
} confined;

static void abandonIfConfined() {
  if (pthread_equal(confined.thread, pthread_self()) != 0)
    setcontext(&confined.outside);
}

/// The handler is the whole process's, so other threads come here too.
static void onFailedNew() {
  abandonIfConfined();
  std::new_handler usual = confined.usualHandler;
  if (usual == nullptr)
    throw std::bad_alloc();
  usual();
}

static void enter() {
  // The mode is part of a context, so leaving this one restores the caller's.
  std::fesetenv(FE_DFL_ENV);
  confined.work(confined.state);
  confined.ending = Ending::Finished;
}

Ending confine(size_t stackBytes, void (*work)(void *), void *state) {
  Mapping stack(stackBytes);
  if (stack.data() == nullptr ||
      mprotect(stack.data(), kGuardBytes, PROT_NONE) != 0)
    return Ending::Refused;
  ucontext_t inside;
  getcontext(&inside);
  inside.uc_stack = {stack.data(), 0, stackBytes};
  inside.uc_link = &confined.outside;
  makecontext(&inside, enter, 0);

  confined.work = work;
  confined.state = state;
  confined.ending = Ending::Abandoned;
  confined.thread = pthread_self();
  confined.usualHandler = std::set_new_handler(onFailedNew);
  swapcontext(&confined.outside, &inside);
  std::set_new_handler(confined.usualHandler);
  confined.thread = pthread_t{};
  return confined.ending;
}

static void *checked(void *memory, size_t bytes) {
  if (memory == nullptr && bytes > 0)
    abandonIfConfined();
  return memory;
}

// The linker sends here the calls of all that is linked statically.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);

void *__wrap_malloc(size_t bytes) {
  return checked(__real_malloc(bytes), bytes);
}
void *__wrap_calloc(size_t count, size_t bytes) {
  return checked(__real_calloc(count, bytes), count * bytes);
}
void *__wrap_realloc(void *memory, size_t bytes) {
  return checked(__real_realloc(memory, bytes), bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

} // namespace fractile::runtime::os
