//===- ThisThread.h - A thread's own pointers and signals -------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_THISTHREAD_H
#define FRACTILE_RUNTIME_OS_THISTHREAD_H

#include <csignal>
#include <pthread.h>

namespace fractile::runtime::os {

/// A pointer for each thread. Unlike `thread_local`, it does not end the
/// process when memory is short.
class ThreadSlot {
public:
  /// `dispose` gets the pointer of each thread that ends with one.
  explicit ThreadSlot(void (*dispose)(void *))
      : exists(pthread_key_create(&key, dispose) == 0) {}

  void *get() const { return exists ? pthread_getspecific(key) : nullptr; }

  /// Gives whether the system had room for it.
  bool set(void *pointer) const {
    return exists && pthread_setspecific(key, pointer) == 0;
  }

private:
  pthread_key_t key{};
  bool exists;
};

/// Blocks every signal while it lives. Threads started meanwhile stay so.
class SignalsBlocked {
public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
  }
  SignalsBlocked(const SignalsBlocked &) = delete;
  SignalsBlocked &operator=(const SignalsBlocked &) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }

private:
  sigset_t previous{};
};

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_THISTHREAD_H
