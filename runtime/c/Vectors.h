/* Vectors: GNU's where the compiler has them, and else loops over arrays.
   Define FRACTILE_VECTORS as 0 to have the loops anyway. */

#ifdef __FAST_MATH__
#error "This kernel relies on IEEE arithmetic; build it without -ffast-math."
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This kernel needs a little-endian processor."
#endif

/* Each operation rounds, unless it asks for a fused multiply-add. No vector
   leaves this file, so the way they are passed does not matter. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#ifdef __AVX512F__
#pragma GCC target("prefer-vector-width=512")
#endif
#else
#pragma STDC FP_CONTRACT OFF
#endif
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wpsabi"
#endif

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if !defined(FRACTILE_VECTORS) && defined(__has_builtin)
#if __has_builtin(__builtin_shufflevector) &&                                  \
    __has_builtin(__builtin_convertvector)
#define FRACTILE_VECTORS 1
#endif
#endif
#ifndef FRACTILE_VECTORS
#define FRACTILE_VECTORS 0
#endif

/* A number, since one may be computed that is never used and points nowhere. */
typedef uintptr_t address;

#if FRACTILE_VECTORS
#define HELPER static inline __attribute__((always_inline))
#define VECTOR(name, lane, count)                                              \
  typedef lane name __attribute__((vector_size(sizeof(lane) * (count))))
#define AT(vector, i) (vector)[i]
#define LANES(T, ...) ((T){__VA_ARGS__})
#define UNROLLED _Pragma("GCC unroll 16")
#define EITHER(T, count, whole, lane) return whole
#define SHUFFLE(T, count, ...) return __builtin_shufflevector(a, b, __VA_ARGS__)
#define CONVERT __builtin_convertvector
#define BLEND(T, I, mask, a, b)                                                \
  (T)((CONVERT(mask, I) & (I)(a)) | (~CONVERT(mask, I) & (I)(b)))
#define PREFETCH(where, locality)                                              \
  __builtin_prefetch((const void *)(where), 0, locality)
#else
#define HELPER static inline
#define VECTOR(name, lane, count)                                              \
  typedef struct {                                                             \
    lane at[count];                                                            \
  } name
#define AT(vector, i) (vector).at[i]
#define LANES(T, ...) ((T){{__VA_ARGS__}})
#define UNROLLED
#define EITHER(T, count, whole, lane) BY_LANE(T, count, lane)
#define SHUFFLE(T, count, ...)                                                 \
  static const int picks[] = {__VA_ARGS__};                                    \
  BY_LANE(T, (int)(sizeof picks / sizeof *picks),                              \
          picks[i] < (count) ? AT(a, picks[i]) : AT(b, picks[i] % (count)))
#define PREFETCH(where, locality) (void)(where)
#endif

/* The bodies of helpers. The lanes of a mask are 0 or ~0. */
#define MASK(condition) ((condition) ? ~0U : 0U)
#define BY_LANE(T, count, lane)                                                \
  T r = {0};                                                                   \
  UNROLLED for (int i = 0; i < (count); ++i) AT(r, i) = lane;                  \
  return r
#define FROM_BYTES(T, source, bytes)                                           \
  T r = {0};                                                                   \
  memcpy(&r, source, bytes);                                                   \
  return r
#define ANY(count)                                                             \
  uint32_t r = 0;                                                              \
  for (int i = 0; i < (count); ++i)                                            \
    r |= AT(a, i);                                                             \
  return r != 0

#if defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MULTIPLY_ADD(suffix, a, b, c) fma##suffix(a, b, c)
#else
#define MULTIPLY_ADD(suffix, a, b, c) ((a) * (b) + (c))
#endif
