// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lower-reductions 2>/dev/null | FileCheck %s

// Four sums hide the latency of each addition.
// CHECK: :4 = scf.for
// CHECK-COUNT-4: arith.addf {{.*}} : vector<8xf32>
// CHECK-NOT: tile.statement
func.func @rows(%x: !tile.tile<3x256xf32>, %out: !tile.tile<3x1xf32>) {
  tile.statement {
    %sums = tile.reduce add %x along [1] : <3x256xf32> -> <3x1xf32>
    tile.move %sums to %out : <3x1xf32> to <3x1xf32>
  }
  return
}
