// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-fuse-products 2>&1 | FileCheck %s

// CHECK: tile.loop parallel
// CHECK-NOT: tile.alloc : <4096x4096xf32>
// CHECK-COUNT-2: tile.matmul
func.func @the_scores_shrink_to_a_block(%arg0: !tile.tile<4096x32xf32>, %arg1: !tile.tile<4096x32xf32>, %arg2: !tile.tile<4096x32xf32>) {
  %0 = tile.view %arg1[0, 0] [32, 4096] by (d0, d1) -> (d1, d0) : <4096x32xf32> -> <32x4096xf32>
  %1 = tile.alloc : <4096x4096xf32>
  tile.statement {
    %2 = tile.matmul %arg0, %0 : <4096x32xf32>, <32x4096xf32> -> <4096x4096xf32>
    tile.move %2 to %1 : <4096x4096xf32> to <4096x4096xf32>
  }
  tile.statement {
    %2 = tile.matmul %1, %arg1 : <4096x4096xf32>, <4096x32xf32> -> <4096x32xf32>
    tile.move %2 to %arg2 : <4096x32xf32> to <4096x32xf32>
  }
  return
}
