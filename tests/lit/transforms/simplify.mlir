// RUN: fractile-opt %s --tile-simplify 2>/dev/null | FileCheck %s

// CHECK-LABEL: @an_invariant_view_is_made_once
// CHECK: %[[V:.*]] = tile.view
// CHECK-NEXT: tile.loop
// CHECK-NOT: tile.view
// CHECK-COUNT-2: tile.move %[[V]]
func.func @an_invariant_view_is_made_once(%x: !tile.tile<8xf32>, %y: !tile.tile<4xf32>) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    %a = tile.view %x[4] [4] : <8xf32> -> <4xf32>
    tile.move %a to %y : <4xf32> to <4xf32>
    %b = tile.view %x[4] [4] : <8xf32> -> <4xf32>
    tile.move %b to %y : <4xf32> to <4xf32>
  }
  return
}

// CHECK-LABEL: @an_empty_statement_goes
// CHECK-NEXT: return
func.func @an_empty_statement_goes(%x: !tile.tile<0xf32>, %y: !tile.tile<0xf32>) {
  tile.statement {
    %e = tile.map(%x : !tile.tile<0xf32>) -> !tile.tile<0xf32> {
    ^bb0(%e0: f32):
      %r = tile.apply exp %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %e to %y : <0xf32> to <0xf32>
  }
  return
}
