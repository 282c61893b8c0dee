// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lengthen-rows 2>&1 | FileCheck %s

// CHECK: tile.move {{.*}}300xf32>
func.func @short_rows_are_joined(%arg0: !tile.tile<100x3xf32>, %arg1: !tile.tile<100x3xf32>) {
  %cst = arith.constant 2.000000e+00 : f32
  tile.statement {
    %0 = tile.map(%arg0 : !tile.tile<100x3xf32>) -> <100x3xf32> {
    ^bb0(%arg2: f32):
      %1 = tile.apply mul %arg2, %cst : (f32, f32) -> f32
      tile.yield %1 : f32
    }
    tile.move %0 to %arg1 : <100x3xf32> to <100x3xf32>
  }
  return
}
