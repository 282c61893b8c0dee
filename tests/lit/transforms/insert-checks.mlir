// RUN: fractile-opt %s --tile-insert-checks 2>/dev/null | FileCheck %s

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


// CHECK-LABEL: @a_size_that_may_be_wrong
// CHECK: tile.check index {{.*}} is out of range
// CHECK: tile.view
// CHECK: tile.check shape {{.*}}cannot write an axis
// CHECK: tile.move
func.func @a_size_that_may_be_wrong(%x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  %c7 = arith.constant 7 : index
  tile.loop %i in %c7 {
    %from = tile.view %x[0] [%i] : <4xf32> -> <?xf32>
    tile.move %from to %y : <?xf32> to <4xf32>
  }
  return
}

// CHECK-LABEL: @a_product_that_may_overflow
// CHECK: tile.check index {{.*}}too large for an index
func.func @a_product_that_may_overflow(%x: !tile.tile<?xf32>) {
  %n = tile.dim %x, 0 : <?xf32>
  %square = arith.muli %n, %n : index
  return
}
