// RUN: fractile-opt %s --tile-fold-batches 2>/dev/null | FileCheck %s

// CHECK-LABEL: @small_batch
// CHECK: tile.matmul {{.*}} -> <1x64x28xf32>
func.func @small_batch(%w: !tile.tile<64x8xf32>, %x: !tile.tile<4x8x7xf32>,
                       %out: !tile.tile<4x64x7xf32>) {
  %all = tile.view %w[0, 0] [4, 64, 8] by (d0, d1, d2) -> (d1, d2)
      : <64x8xf32> -> <4x64x8xf32>
  tile.statement {
    %y = tile.matmul %all, %x : <4x64x8xf32>, <4x8x7xf32> -> <4x64x7xf32>
    tile.move %y to %out : <4x64x7xf32> to <4x64x7xf32>
  }
  return
}
