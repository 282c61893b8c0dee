// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lower-sorts 2>&1 | FileCheck %s

// CHECK-NOT: tile.sort
// CHECK: vector<8xi32>
func.func @the_network_compares_whole_vectors(%arg0: !tile.tile<64xi32>) {
  %0 = tile.alloc : <64xi32>
  tile.statement {
    %2 = tile.map(%arg0 : !tile.tile<64xi32>) -> <64xi32> {
    ^bb0(%arg1: i32):
      %4 = tile.apply convert %arg1 : (i32) -> i32
      tile.yield %4 : i32
    }
    %3 = tile.sort %2 : <64xi32> -> <64xi32>
    tile.move %3 to %0 : <64xi32> to <64xi32>
  }
  %1 = tile.alloc result 0 : <64xi32>
  tile.statement {
    %2 = tile.map(%0 : !tile.tile<64xi32>) -> <64xi32> {
    ^bb0(%arg1: i32):
      %3 = tile.apply convert %arg1 : (i32) -> i32
      tile.yield %3 : i32
    }
    tile.move %2 to %1 : <64xi32> to <64xi32>
  }
  return
}
