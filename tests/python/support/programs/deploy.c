// Uses two exported libraries, as a program without Python would.

#include "batched.h"
#include "libplus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                      \
  if (!(condition)) {                                                          \
    printf("line %d: %s; %s\n", __LINE__, #condition, plus_error());           \
    return 1;                                                                  \
  }

enum { Batches = 3, M = 150, K = 130, N = 170 };

static float a[Batches][M][K], b[Batches][K][N], out[M][N];

static float product(int batch, int i, int j) {
  float sum = 0;
  for (int k = 0; k < K; ++k)
    sum += a[batch][i][k] * b[batch][k][j];
  return sum;
}

static fractile_tensor matrix(void *data, int64_t rows, int64_t columns) {
  return fractile_dense(data, FRACTILE_FP32, 2, (int64_t[]){rows, columns});
}

static int matmulPlusScalar(int rows) {
  fractile_tensor lhs = matrix(a, rows, K), rhs = matrix(b, K, N);
  fractile_tensor result = matrix(out, rows, N);
  memset(out, 0, sizeof(out));
  EXPECT(plus_run(&lhs, &rhs, 2.5F, &result) == FRACTILE_OK);
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < N; ++j)
      EXPECT(out[i][j] == (i < rows ? product(0, i, j) + 2.5F : 0));
  return 0;
}

static int batchMatmul(void) {
  fractile_tensor lhs =
      fractile_dense(a, FRACTILE_FP32, 3, (int64_t[]){Batches, M, K});
  fractile_tensor rhs =
      fractile_dense(b, FRACTILE_FP32, 3, (int64_t[]){Batches, K, N});
  fractile_tensor result;
  EXPECT(batched_run(&lhs, &rhs, &result) == FRACTILE_OK);
  EXPECT(result.rank == 3 && result.shape[2] == N &&
         result.strides[1] == 4 * N);
  const float *values = result.data;
  for (int i = 0; i < Batches * M * N; ++i)
    EXPECT(values[i] == product(i / (M * N), i / N % M, i % N));
  free(result.data);
  EXPECT(batched_run(&lhs, &lhs, &result) == FRACTILE_BAD_ARGUMENT &&
         !result.data);
  return 0;
}

static int badCalls(void) {
  fractile_tensor lhs = matrix(a, 4, K), rhs = matrix(b, K, N);
  fractile_tensor bad[] = {matrix(out, 4, N + 1), matrix(NULL, 4, N),
                           matrix(out, -4, N),    matrix(out, 4, N),
                           matrix(out, 4, N),     matrix(out, 4, N)};
  bad[3].dtype = 99;
  bad[4].rank = 17;
  bad[5].strides[1] = 8;
  memset(out, 0, sizeof(out));
  for (int i = 0; i <= 6; ++i) {
    EXPECT(plus_run(&lhs, &rhs, 1, i < 6 ? &bad[i] : NULL) ==
           FRACTILE_BAD_ARGUMENT);
    EXPECT(strstr(plus_error(), "argument 'out'"));
  }
  fractile_tensor tall = matrix(out, 5, N);
  EXPECT(plus_run(&lhs, &rhs, 1, &tall) == FRACTILE_BAD_SHAPE);
  EXPECT(strstr(plus_error(), "test_export.py:") && out[0][0] == 0);
  return 0;
}

int main(void) {
  for (int i = 0; i < Batches * K * N; ++i)
    b[i / (K * N)][i / N % K][i % N] = (float)(i % 5 - 2);
  for (int i = 0; i < Batches * M * K; ++i)
    a[i / (M * K)][i / K % M][i % K] = (float)(i % 7 - 3);
  EXPECT(plus_abi_version() == FRACTILE_ABI_VERSION);
  plus_set_threads(2);
  if (matmulPlusScalar(M) || badCalls() || matmulPlusScalar(1) || batchMatmul())
    return 1;
  EXPECT(!*plus_error());
  puts("right");
}
