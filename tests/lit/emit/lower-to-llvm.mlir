// RUN: fractile-opt %s --lower-to-llvm 2>/dev/null | FileCheck %s

// CHECK: llvm.cond_br
// CHECK: llvm.add
// CHECK: llvm.return %arg0
// CHECK-NOT: arith.
llvm.func @a_bail_returns(%status: i32) -> i32 {
  tile.bail %status
  %twice = arith.addi %status, %status : i32
  llvm.return %twice : i32
}
