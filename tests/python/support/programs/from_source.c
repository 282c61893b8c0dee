// Includes one exported `out[...] = a @ b + scalar`, and checks it against
// three loops. Built with RANK, the sizes and the operands' transposition
// defined. Every value is a small integer, so the sums are exact.

#include "kernel.c"

#include <stdio.h>

static float *filled(int64_t count, unsigned seed) {
  float *values = malloc((size_t)count * sizeof(float));
  for (int64_t i = 0; i < count; ++i)
    values[i] = (float)(((seed = seed * 1103515245U + 12345U) >> 16) % 7) - 3;
  return values;
}

/// `[batch, rows, columns]` without its first 3 - RANK axes.
static fractile_tensor matrices(float *data, int64_t batch, int64_t rows,
                                int64_t columns) {
  const int64_t shape[] = {batch, rows, columns};
  return fractile_dense(data, FRACTILE_FP32, RANK, shape + 3 - RANK);
}

static float expected(const float *a, const float *b, int i, int j) {
  float sum = 0.5F;
  for (int k = 0; k < SIZE_K; ++k)
    sum += a[A_TRANS ? k * SIZE_M + i : i * SIZE_K + k] *
           b[B_TRANS ? j * SIZE_K + k : k * SIZE_N + j];
  return sum;
}

int main(void) {
  float *a = filled(BATCH * SIZE_M * SIZE_K, 1);
  float *b = filled(SIZE_K * SIZE_N, 2);
  float *out = filled(BATCH * SIZE_M * SIZE_N, 3);
  fractile_tensor lhs =
      matrices(a, BATCH, A_TRANS ? SIZE_K : SIZE_M, A_TRANS ? SIZE_M : SIZE_K);
  fractile_tensor rhs =
      matrices(b, 1, B_TRANS ? SIZE_N : SIZE_K, B_TRANS ? SIZE_K : SIZE_N);
  fractile_tensor result = matrices(out, BATCH, SIZE_M, SIZE_N);
  int wrong = kernel_run(&lhs, &rhs, 0.5F, &result) != FRACTILE_OK;
  for (int at = 0; at < BATCH * SIZE_M * SIZE_N; ++at)
    wrong += out[at] != expected(a + at / (SIZE_M * SIZE_N) * SIZE_M * SIZE_K,
                                 b, at / SIZE_N % SIZE_M, at % SIZE_N);
  ++rhs.shape[RANK - 1];
  wrong += kernel_run(&lhs, &rhs, 0.5F, &result) != FRACTILE_BAD_ARGUMENT;
  printf("%d wrong; %s\n", wrong, kernel_error());
  free(a);
  free(b);
  free(out);
  return wrong != 0;
}
