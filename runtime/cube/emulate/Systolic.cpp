//===- Systolic.cpp - The cube's arithmetic on the host's vectors ---------===//

#include "runtime/cube/emulate/Systolic.h"

#include "runtime/abi/Elements.h"
#include "runtime/cube/emulate/Transpose.h"

namespace fractile::runtime::cube {

constexpr int kSide = kFractalRows;

/// The body of both functions, for vectors of `Lanes` floats. It is inlined
/// into a caller that is compiled for such vectors.
template <int Lanes>
struct Host {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias.
  typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

  [[gnu::always_inline]] static void unpack(const std::byte *fractal,
                                            DType dtype, float *unpacked) {
    if (dtype == DType::F32) {
      for (int depth = 0; depth < kSide / 2; ++depth)
        for (int i = 0; i < kSide; ++i)
          unpacked[depth * kSide + i] =
              loadAs<float>(fractal + i * kBlockBytes + depth * sizeof(float));
      return;
    }
    if (!isFloat(dtype)) {
      for (int depth = 0; depth < kBlockBytes; ++depth)
        for (int i = 0; i < kSide; ++i) {
          const std::byte *at = fractal + i * kBlockBytes + depth;
          unpacked[depth * kSide + i] =
              dtype == DType::I8 ? static_cast<float>(loadAs<int8_t>(at))
                                 : static_cast<float>(loadAs<uint8_t>(at));
        }
      return;
    }
    std::array<uint16_t, kSide * kSide> halves;
    for (size_t i = 0; i < kSide; i += kHalves)
      for (size_t depth = 0; depth < kSide; depth += kHalves)
        transposeHalves(
            [&](size_t row) {
              return fractal + (i + row) * kBlockBytes + 2 * depth;
            },
            [&](size_t row) { return &halves[(depth + row) * kSide + i]; });
    if (dtype == DType::F16)
      for (size_t i = 0; i < halves.size(); ++i)
        unpacked[i] = widenF16(halves[i]);
    else
      for (size_t i = 0; i < halves.size(); ++i)
        unpacked[i] = widenBF16(halves[i]);
  }

  [[gnu::always_inline]] static void multiply(const float *lhs,
                                              const float *rhs, int64_t k,
                                              std::byte *fractal,
                                              bool accumulate) {
    constexpr int across = kSide / Lanes;
    constexpr int rows = Lanes == kSide ? kSide : 8 / across;
    for (int top = 0; top < kSide; top += rows) {
      std::byte *band = fractal + top * kSide * sizeof(float);
      Vector sums[rows * across];
#pragma GCC unroll 16
      for (int i = 0; i < rows * across; ++i) {
        Vector earlier{};
        if (accumulate)
          std::memcpy(&earlier, band + i * sizeof(Vector), sizeof(Vector));
        sums[i] = earlier;
      }
      for (int64_t depth = 0; depth < k; ++depth) {
#pragma GCC unroll 16
        for (int i = 0; i < rows * across; ++i) {
          Vector right;
          std::memcpy(&right, rhs + depth * kSide + i % across * Lanes,
                      sizeof(Vector));
          sums[i] += lhs[depth * kSide + top + i / across] * right;
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < rows * across; ++i) {
        Vector sum = sums[i];
        std::memcpy(band + i * sizeof(Vector), &sum, sizeof(Vector));
      }
    }
  }
};

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx512f,avx512bw")]] static void onAvx512(Work work) {
  work(Host<16>());
}

template <typename Work>
[[gnu::target("avx2,fma")]] static void onAvx2(Work work) {
  work(Host<8>());
}
#endif

template <typename Work>
static void onWidestVectors(Work work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw"))
    return onAvx512(work);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return onAvx2(work);
#endif
  work(Host<4>());
}

void unpackFractal(const std::byte *fractal, DType dtype, float *unpacked) {
  onWidestVectors([=](auto host) __attribute__((always_inline)) {
    host.unpack(fractal, dtype, unpacked);
  });
}

void multiplyFractal(const float *lhs, const float *rhs, int64_t k,
                     std::byte *fractal, bool accumulate) {
  onWidestVectors([=](auto host) __attribute__((always_inline)) {
    host.multiply(lhs, rhs, k, fractal, accumulate);
  });
}

void multiplyIntegerFractal(const float *lhs, const float *rhs, int64_t k,
                            std::byte *fractal, bool accumulate) {
  // So many products of bytes stay below 2^24, where fp32 is exact.
  constexpr int64_t exactSteps = 256;
  std::array<uint32_t, kSide * kSide> sums{};
  if (accumulate)
    std::memcpy(sums.data(), fractal, sizeof(sums));
  for (int64_t done = 0; done < k; done += exactSteps) {
    std::array<float, kSide * kSide> part;
    multiplyFractal(
        lhs + done * kSide, rhs + done * kSide, std::min(exactSteps, k - done),
        reinterpret_cast<std::byte *>(part.data()), /*accumulate=*/false);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += static_cast<int32_t>(part[i]);
  }
  std::memcpy(fractal, sums.data(), sizeof(sums));
}

} // namespace fractile::runtime::cube
