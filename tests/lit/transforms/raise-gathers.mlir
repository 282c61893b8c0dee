// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --tile-raise-gathers 2>&1 | FileCheck %s

// CHECK: tile.pick
// CHECK-NOT: tile.move
func.func @a_gather_is_a_map(%arg0: !tile.tile<8x30xf32>, %arg1: !tile.tile<5xi64>) -> !tile.tile<8x5xf32> {
  %0 = tile.view %arg0[0, 0] [8, 30] : <8x30xf32> -> <8x30xf32>
  %1 = tile.alloc : <8x5xf32>
  %c5 = arith.constant 5 : index
  tile.loop "gather" %i in %c5 {
    %2 = tile.view %arg1[%i] [] by () -> (0) : <5xi64> -> <i64>
    %3 = tile.map(%2 : !tile.tile<i64>) -> <i64> {
    ^bb0(%arg2: i64):
      tile.yield %arg2 : i64
    }
    %4 = tile.load %3 : <i64> -> i64
    %5 = tile.index %4
    %6 = tile.view %0[0, %5] [8] by (d0) -> (d0, 0) : <8x30xf32> -> <8xf32>
    %7 = tile.view %1[0, %i] [8] by (d0) -> (d0, 0) : <8x5xf32> -> <8xf32>
    tile.move %6 to %7 : <8xf32> to <8xf32>
  }
  return %1 : !tile.tile<8x5xf32>
}
