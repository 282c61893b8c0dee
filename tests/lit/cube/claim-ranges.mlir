// RUN: fractile-opt %s --tile-fuse --cube-claim-ranges 2>/dev/null | FileCheck %s

// CHECK: tile.loop %[[G:.*]] in %c4
// CHECK: cube.claim 0[%{{.*}}, %{{.*}}] for %[[G]]
// CHECK: cube.overlap
// CHECK: tile.loop %
// CHECK-NEXT: tile.loop parallel
// CHECK: tile.statement
func.func @kernel(%row: !tile.tile<8xf32>, %at: !tile.tile<4xi64>, %out: !tile.tile<9x8xf32>) {
  %c4 = arith.constant 4 : index
  tile.loop %g in %c4 {
    %entry = tile.view %at[%g] [] by () -> (0) : <4xi64> -> <i64>
    %number = tile.load %entry : <i64> -> i64
    %i = tile.index %number
    %dest = tile.view %out[%i, 0] [8] by (d0) -> (0, d0) : <9x8xf32> -> <8xf32>
    tile.move %row to %dest : <8xf32> to <8xf32>
  }
  return
}
