// RUN: fractile-opt %s --lower-scalars 2>/dev/null | FileCheck %s

// CHECK-LABEL: @an_index_from_memory
// CHECK: llvm.load
// CHECK: arith.index_cast
// CHECK-NOT: tile.index
func.func @an_index_from_memory(%n: !tile.tile<i64>) {
  %number = tile.load %n : <i64> -> i64
  %i = tile.index %number
  return
}

// CHECK-LABEL: @a_division_cannot_trap
// CHECK-COUNT-2: arith.select
// CHECK-NEXT: arith.floordivsi
func.func @a_division_cannot_trap(%a: index, %b: index) {
  %quotient = arith.floordivsi %a, %b : index
  return
}
