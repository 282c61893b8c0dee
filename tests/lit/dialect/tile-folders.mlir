// RUN: fractile-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @views
// CHECK-NEXT: return %arg0, %arg0
func.func @views(%x: !tile.tile<4x5xf32>) -> (!tile.tile<4x5xf32>, !tile.tile<4x5xf32>) {
  %all = tile.view %x[0, 0] [4, 5] : <4x5xf32> -> <4x5xf32>
  %t = tile.view %x[0, 0] [5, 4] by (d0, d1) -> (d1, d0) : <4x5xf32> -> <5x4xf32>
  %back = tile.view %t[0, 0] [4, 5] by (d0, d1) -> (d1, d0) : <5x4xf32> -> <4x5xf32>
  return %all, %back : !tile.tile<4x5xf32>, !tile.tile<4x5xf32>
}

// CHECK-LABEL: @loops
// CHECK-NEXT: tile.move %arg1 to %arg0
// CHECK-NEXT: return
func.func @loops(%x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.loop %i in %c0 { tile.move %x to %y : <4xf32> to <4xf32> }
  tile.loop %i in %c1 { tile.move %y to %x : <4xf32> to <4xf32> }
  return
}

// CHECK-LABEL: @nothing_to_do
// CHECK-NEXT: return
func.func @nothing_to_do(%x: !tile.tile<4x4xf32>, %a: !tile.tile<0xf32>, %b: !tile.tile<0xf32>) {
  %true = arith.constant true
  tile.check index %true, "never"
  tile.move %x to %x : <4x4xf32> to <4x4xf32>
  tile.move %a to %b : <0xf32> to <0xf32>
  %unused = tile.matmul %x, %x : <4x4xf32>, <4x4xf32> -> <4x4xf32>
  return
}
