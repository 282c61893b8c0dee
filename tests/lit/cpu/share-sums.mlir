// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-share-sums 2>&1 | FileCheck %s

// CHECK: tile.loop parallel "chunks"
// CHECK: tile.reduce add
func.func @each_chunk_has_its_own_sums(%arg0: !tile.tile<4096x256xf32>, %arg1: !tile.tile<256xf32>) {
  %c4096 = arith.constant 4096 : index
  tile.loop %i in %c4096 {
    %0 = tile.view %arg0[%i, 0] [256] by (d0) -> (0, d0) : <4096x256xf32> -> <256xf32>
    tile.statement {
      %1 = tile.map(%arg1, %0 : !tile.tile<256xf32>, !tile.tile<256xf32>) -> <256xf32> {
      ^bb0(%arg2: f32, %arg3: f32):
        %2 = tile.apply add %arg2, %arg3 : (f32, f32) -> f32
        tile.yield %2 : f32
      }
      tile.move %1 to %arg1 : <256xf32> to <256xf32>
    }
  }
  return
}
