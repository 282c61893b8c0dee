// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --tile-narrow-positions 2>&1 | FileCheck %s

// CHECK: tile.reduce min {{.*}} -> <1xi32>
// CHECK: tile.apply select {{.*}} -> i64
func.func @argmax_has_32_bits(%arg0: !tile.tile<80xf32>) -> !tile.tile<i64> {
  %0 = tile.iota : <?xi64>
  %1 = tile.view %0[0] [] by () -> (0) : <?xi64> -> <i64>
  %2 = tile.view %0[0] [80] : <?xi64> -> <80xi64>
  %3 = tile.reduce max %arg0 along [0] : <80xf32> -> <1xf32>
  %4 = tile.view %3[0] [] by () -> (0) : <1xf32> -> <f32>
  %5 = tile.view %4[] [1] by (d0) -> () : <f32> -> <1xf32>
  %6 = tile.view %5[0] [80] by (d0) -> (0) : <1xf32> -> <80xf32>
  %7 = tile.map(%arg0, %6 : !tile.tile<80xf32>, !tile.tile<80xf32>) -> <80xi1> {
  ^bb0(%arg1: f32, %arg2: f32):
    %13 = tile.apply eq %arg1, %arg2 : (f32, f32) -> i1
    tile.yield %13 : i1
  }
  %8 = tile.map(%arg0 : !tile.tile<80xf32>) -> <80xi1> {
  ^bb0(%arg1: f32):
    %13 = tile.apply ne %arg1, %arg1 : (f32, f32) -> i1
    tile.yield %13 : i1
  }
  %9 = tile.map(%7, %8 : !tile.tile<80xi1>, !tile.tile<80xi1>) -> <80xi1> {
  ^bb0(%arg1: i1, %arg2: i1):
    %13 = tile.apply or %arg1, %arg2 : (i1, i1) -> i1
    tile.yield %13 : i1
  }
  %10 = tile.map(%9, %2 : !tile.tile<80xi1>, !tile.tile<80xi64>) -> <80xi64> {
  ^bb0(%arg1: i1, %arg2: i64):
    %c9223372036854775807_i64 = arith.constant 9223372036854775807 : i64
    %13 = tile.apply select %arg1, %arg2, %c9223372036854775807_i64 : (i1, i64, i64) -> i64
    tile.yield %13 : i64
  }
  %11 = tile.reduce min %10 along [0] : <80xi64> -> <1xi64>
  %12 = tile.view %11[0] [] by () -> (0) : <1xi64> -> <i64>
  return %12 : !tile.tile<i64>
}
