/* Two sessions of the tests' model `Memory`, on one set of weights. */

#include "memory.h"
#include <stdio.h>
#include <stdlib.h>

static void step(fractile_session *session) {
  float x[2][3] = {{5, 5, 5}, {5, 5, 5}};
  int64_t token = 1;
  fractile_tensor rows = fractile_dense(x, FRACTILE_FP32, 2, (int64_t[]){2, 3});
  fractile_tensor which = fractile_dense(&token, FRACTILE_INT64, 0, NULL), sum;
  if (memory_run(session, &rows, &which, &sum, NULL) != FRACTILE_OK)
    puts("refused");
  else
    printf("%g\n", *(float *)sum.data);
  free(sum.data);
}

int main(void) {
  fractile_weights *weights;
  fractile_session *first, *second;
  if (memory_open("memory.safetensors", &weights) != FRACTILE_OK ||
      memory_start(weights, &first) != FRACTILE_OK ||
      memory_start(weights, &second) != FRACTILE_OK)
    return fputs(memory_error(), stderr), 1;
  memory_close(weights);
  step(first), step(first), step(second), step(first), step(first);
  memory_reset(first);
  step(first);
  memory_end(first);
  memory_end(second);
  return 0;
}
