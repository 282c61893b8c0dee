// RUN: fractile-opt %s --tile-forward-temporaries 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>

// CHECK-LABEL: @the_reader_becomes_the_epilogue
// CHECK: tile.statement
// CHECK-NEXT: %[[C:.*]] = tile.matmul
// CHECK-NEXT: tile.map(%[[C]]
// CHECK-NOT: tile.statement
func.func @the_reader_becomes_the_epilogue(%a: !t, %out: !t) {
  %stored = tile.alloc : !t
  tile.statement {
    %c = tile.matmul %a, %a : !t, !t -> !t
    tile.move %c to %stored : !t to !t
  }
  tile.statement {
    %y = tile.map(%stored : !t) -> !t {
    ^bb0(%e0: f32):
      %r = tile.apply exp %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %y to %out : !t to !t
  }
  return
}
