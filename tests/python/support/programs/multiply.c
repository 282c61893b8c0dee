// Calls any exported `out[...] = a @ b` on files:
//   multiply LIBRARY M K N A_DTYPE B_DTYPE OUT_DTYPE < operands > result

#include "fractile.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  void *handle = dlopen(argv[1], RTLD_NOW);
  if (!handle) {
    fputs(dlerror(), stderr);
    return 99;
  }
  const fractile_interface *library = dlsym(handle, "fractile_library");
  int64_t m = atoi(argv[2]), k = atoi(argv[3]), n = atoi(argv[4]);
  int64_t shapes[3][2] = {{m, k}, {k, n}, {m, n}};
  fractile_tensor tensors[3];
  size_t bytes = 0;
  for (int i = 0; i < 3; ++i) {
    tensors[i] = fractile_dense(NULL, atoi(argv[5 + i]), 2, shapes[i]);
    bytes = tensors[i].shape[0] * tensors[i].strides[0];
    tensors[i].data = malloc(bytes);
    if (i < 2 && fread(tensors[i].data, 1, bytes, stdin) != bytes)
      return 98;
  }
  fractile_status status = library->call(tensors, NULL);
  fputs(library->fault()->text, stderr);
  fwrite(tensors[2].data, 1, bytes, stdout);
  return status;
}
