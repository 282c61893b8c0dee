// Independent chains of FMAs on the widest vectors: the most that a core can
// do.

#if defined(__AVX512F__)
enum { Lanes = 16, Chains = 24 };
#elif defined(__AVX__)
enum { Lanes = 8, Chains = 12 };
#elif defined(__aarch64__)
enum { Lanes = 4, Chains = 24 };
#else
enum { Lanes = 4, Chains = 12 };
#endif

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

static volatile Vector source;

// Returns the floating-point operations that it did.
double multiplyAdd(long steps) {
  Vector a = source;
  Vector b = source;
  Vector sums[Chains];
  for (int i = 0; i < Chains; ++i)
    sums[i] = source;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < Chains; ++i)
      sums[i] = sums[i] * a + b;
  }
  for (int i = 0; i < Chains; ++i)
    source = sums[i];
  return 2.0 * Lanes * Chains * (double)steps;
}
