// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --tile-split-concatenations 2>&1 | FileCheck %s

// CHECK: read where they are
// CHECK-LABEL: func.func
// CHECK-NOT: tile.alloc
// CHECK-COUNT-2: tile.apply mul
func.func @the_parts_are_not_stored(%arg0: !tile.tile<64xf32>, %arg1: !tile.tile<128xf32>) {
  %cst = arith.constant 2.000000e+00 : f32
  %0 = tile.alloc : <128xf32>
  %1 = tile.view %0[0] [64] : <128xf32> -> <64xf32>
  tile.statement {
    tile.move %arg0 to %1 : <64xf32> to <64xf32>
  }
  %2 = tile.view %0[64] [64] : <128xf32> -> <64xf32>
  tile.statement {
    tile.move %arg0 to %2 : <64xf32> to <64xf32>
  }
  tile.statement {
    %3 = tile.map(%0 : !tile.tile<128xf32>) -> <128xf32> {
    ^bb0(%arg2: f32):
      %4 = tile.apply mul %arg2, %cst : (f32, f32) -> f32
      tile.yield %4 : f32
    }
    tile.move %3 to %arg1 : <128xf32> to <128xf32>
  }
  return
}
