// RUN: fractile-opt %s --outline-tasks 2>/dev/null | FileCheck %s

// The task finds %p among its captures.
// CHECK: llvm.func internal @task0(
// CHECK: %[[P:.*]] = llvm.load {{.*}} -> !llvm.ptr
// CHECK: llvm.store %{{.*}}, %[[P]]
// CHECK: llvm.func @entry(
// CHECK: llvm.mlir.addressof @task0
// CHECK: tile.bail
llvm.func @entry(%context: !llvm.ptr, %p: !llvm.ptr) -> i32 {
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  cpu.parallel %c4 x %c4 cost [1, 0, 0] {
  ^bb0(%top: index, %bottom: index, %left: index, %right: index):
    llvm.store %zero, %p : i32, !llvm.ptr
  }
  llvm.return %zero : i32
}
