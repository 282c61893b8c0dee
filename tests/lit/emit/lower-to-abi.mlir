// RUN: fractile-opt %s --lower-to-abi 2>/dev/null | FileCheck %s

// A small buffer is on the stack. A large one is asked for, and that may fail.
// CHECK: llvm.func @fractile_entry(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// CHECK: llvm.alloca
// CHECK: llvm.call
// CHECK: tile.bail
// CHECK-NOT: tile.alloc
func.func @kernel(%x: !tile.tile<4xf32>) {
  %small = tile.alloc : <4xf32>
  %large = tile.alloc : <1048576xf32>
  return
}
