// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --tile-expand-powers 2>&1 | FileCheck %s

// CHECK-COUNT-2: tile.apply mul
// CHECK-NOT: tile.apply pow
func.func @a_fourth_power_is_two_squares(%arg0: !tile.tile<8xf32>) -> !tile.tile<8xf32> {
  %0 = tile.map(%arg0 : !tile.tile<8xf32>) -> <8xf32> {
  ^bb0(%arg1: f32):
    %cst = arith.constant 4.000000e+00 : f32
    %1 = tile.apply pow %arg1, %cst : (f32, f32) -> f32
    tile.yield %1 : f32
  }
  return %0 : !tile.tile<8xf32>
}
