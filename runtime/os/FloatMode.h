//===- FloatMode.h - Rounding, subnormals and traps -------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_OS_FLOATMODE_H
#define FRACTILE_RUNTIME_OS_FLOATMODE_H

#include <cstdint>

namespace fractile::runtime::os {

/// How a thread rounds, whether it flushes subnormals, and what it traps on.
enum class FloatMode : uint64_t {
/// That of IEEE 754, in which a process starts.
#ifdef __x86_64__
  Standard = 0x1f80
#else
  Standard = 0
#endif
};

#ifdef __x86_64__

inline FloatMode getFloatMode() {
  // The rest of MXCSR says what has happened.
  constexpr unsigned controls = 0xffc0;
  return FloatMode{__builtin_ia32_stmxcsr() & controls};
}

inline void setFloatMode(FloatMode mode) {
  __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode));
}

#else

inline FloatMode getFloatMode() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return FloatMode{bits};
}

inline void setFloatMode(FloatMode mode) {
  asm volatile("msr fpcr, %0" : : "r"(static_cast<uint64_t>(mode)) : "memory");
}

#endif

/// Puts this thread in a mode, and then back in its own.
class ScopedFloatMode {
public:
  explicit ScopedFloatMode(FloatMode mode) : differs(mode != own) {
    if (differs)
      setFloatMode(mode);
  }
  ScopedFloatMode(const ScopedFloatMode &) = delete;
  ScopedFloatMode &operator=(const ScopedFloatMode &) = delete;
  ~ScopedFloatMode() {
    if (differs)
      setFloatMode(own);
  }

private:
  FloatMode own = getFloatMode();
  bool differs;
};

} // namespace fractile::runtime::os

#endif // FRACTILE_RUNTIME_OS_FLOATMODE_H
