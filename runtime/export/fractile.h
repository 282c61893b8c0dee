/* The types that every library exported by Fractile uses, in version 1 of its
   ABI. */

#ifndef FRACTILE_ABI_1_H
#define FRACTILE_ABI_1_H

#include <stdbool.h>
#include <stdint.h>

#define FRACTILE_ABI_VERSION 1
#define FRACTILE_MAX_RANK 16

typedef enum {
  FRACTILE_OK,
  FRACTILE_BAD_ARGUMENT, /* Nothing has been written. */
  FRACTILE_BAD_INDEX,
  FRACTILE_BAD_SHAPE, /* Sizes that had to agree do not. */
  FRACTILE_NO_MEMORY,
  FRACTILE_WRONG_HOST, /* This CPU lacks instructions that the code uses. */
  FRACTILE_CUBE_FAULT
} fractile_status;

typedef enum {
  FRACTILE_FP32,
  FRACTILE_FP16,
  FRACTILE_BF16,
  FRACTILE_INT8,
  FRACTILE_UINT8,
  FRACTILE_INT16,
  FRACTILE_INT32,
  FRACTILE_UINT32,
  FRACTILE_INT64,
  FRACTILE_UINT64,
  FRACTILE_BOOL,
  FRACTILE_FP64,
  FRACTILE_UINT16,
  FRACTILE_FP8_E4M3,
  FRACTILE_FP8_E5M2
} fractile_dtype;

typedef struct {
  void *data;
  int32_t dtype; /* A fractile_dtype. */
  int32_t rank;
  int64_t shape[FRACTILE_MAX_RANK];
  /* In bytes. Along a blocked axis, from one block to the next. */
  int64_t strides[FRACTILE_MAX_RANK];
} fractile_tensor;

/* Describes a row-major array. */
static inline fractile_tensor fractile_dense(const void *data,
                                             fractile_dtype dtype, int32_t rank,
                                             const int64_t *shape) {
  static const uint64_t bytes[] = {4, 2, 2, 1, 1, 2, 4, 4, 8, 8, 1, 8, 2, 1, 1};
  fractile_tensor tensor = {(void *)data, dtype, rank, {0}, {0}};
  uint64_t stride = (unsigned)dtype <= FRACTILE_FP8_E5M2 ? bytes[dtype] : 0;
  for (int32_t i = rank <= FRACTILE_MAX_RANK ? rank : 0; i-- > 0;) {
    tensor.shape[i] = shape[i];
    tensor.strides[i] = (int64_t)stride;
    stride *= (uint64_t)shape[i];
  }
  return tensor;
}

/* Why a call failed. */
typedef struct {
  const char *text; /* The message, after the file and line if it has them. */
  const char *message;
  const char *file;
  int32_t line;
} fractile_fault;

/* The type of the symbol "fractile_library", which every library has, for
   programs that load kernels by path. */
typedef struct {
  int32_t abi_version;
  /* A scalar is a tensor of rank 0. There is an entry in `results` for each
     returned value; those that are arguments are left alone. */
  fractile_status (*call)(const fractile_tensor *arguments,
                          fractile_tensor *results);
  const fractile_fault *(*fault)(void);
  void (*set_threads)(int threads);
} fractile_interface;

#endif /* FRACTILE_ABI_1_H */
