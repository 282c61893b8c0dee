// RUN: fractile-opt %s --tile-insert-checks --tile-hoist-checks --tile-simplify | FileCheck %s

// CHECK-LABEL: @a_clamped_slice_needs_none
// CHECK-NOT: tile.check
func.func @a_clamped_slice_needs_none(%x: !tile.tile<100xf32>, %y: !tile.tile<100xf32>) {
  %c7 = arith.constant 7 : index
  %c16 = arith.constant 16 : index
  %c100 = arith.constant 100 : index
  tile.loop %i in %c7 {
    %start = arith.muli %i, %c16 : index
    %left = arith.subi %c100, %start : index
    %size = arith.minsi %c16, %left : index
    %from = tile.view %x[%start] [%size] : <100xf32> -> <?xf32>
    %to = tile.view %y[%start] [%size] : <100xf32> -> <?xf32>
    tile.move %from to %to : <?xf32> to <?xf32>
  }
  return
}

// CHECK-LABEL: @checks_come_before_writes
// CHECK-NOT: tile.move
// CHECK: tile.loop
// CHECK: tile.check index {{.*}} is out of range
// CHECK: tile.check shape {{.*}}cannot write an axis
// CHECK: tile.loop
// CHECK-NOT: tile.check
// CHECK: tile.move
func.func @checks_come_before_writes(%x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  %c7 = arith.constant 7 : index
  tile.loop %i in %c7 {
    %from = tile.view %x[0] [%i] : <4xf32> -> <?xf32>
    tile.move %from to %y : <?xf32> to <4xf32>
  }
  return
}
