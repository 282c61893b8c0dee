// RUN: fractile-opt %s --tile-peel-borders 2>/dev/null | FileCheck %s

// CHECK-LABEL: @stencil
// CHECK-DAG: tile.view %arg0[0] [98]
// CHECK-DAG: tile.view %arg0[2] [98]
func.func @stencil(%x: !tile.tile<100xf32>, %out: !tile.tile<100xf32>) {
  %padded = tile.unfold %x[-1] digits [102]
      {groups = array<i64: 1>, along = array<i64: 0>, steps = array<i64: 1>}
      : <100xf32> -> <102xf32>
  %left = tile.view %padded[0] [100] : <102xf32> -> <100xf32>
  %right = tile.view %padded[2] [100] : <102xf32> -> <100xf32>
  tile.statement {
    %y = tile.map(%left, %right : !tile.tile<100xf32>, !tile.tile<100xf32>) -> <100xf32> {
    ^bb0(%a: f32, %b: f32):
      %sum = tile.apply add %a, %b : (f32, f32) -> f32
      tile.yield %sum : f32
    }
    tile.move %y to %out : <100xf32> to <100xf32>
  }
  return
}
