// RUN: fractile-opt %s --tile-peel-batches 2>/dev/null | FileCheck %s

// CHECK-LABEL: @batches_become_loops
// CHECK: tile.loop parallel "batch" %i in %c3
// CHECK: tile.matmul {{.*}} : <8x8xf32>, <8x8xf32> -> <8x8xf32>
func.func @batches_become_loops(%a: !tile.tile<3x8x8xf32>, %out: !tile.tile<3x8x8xf32>) {
  tile.statement {
    %c = tile.matmul %a, %a : <3x8x8xf32>, <3x8x8xf32> -> <3x8x8xf32>
    tile.move %c to %out : <3x8x8xf32> to <3x8x8xf32>
  }
  return
}
