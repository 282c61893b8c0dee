// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-fuse-rows 2>/dev/null | FileCheck %s

!t = !tile.tile<1000x1024xf32>

// CHECK: tile.loop parallel "rows"
// CHECK: tile.alloc : <2x1024xf32>
// CHECK-COUNT-2: tile.statement
func.func @the_temporary_shrinks(%x: !t, %out: !t) {
  %stored = tile.alloc : !t
  tile.statement {
    %e = tile.map(%x : !t) -> !t {
    ^bb0(%e0: f32):
      %r = tile.apply exp %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %e to %stored : !t to !t
  }
  tile.statement {
    %y = tile.map(%stored, %stored : !t, !t) -> !t {
    ^bb0(%e0: f32, %e1: f32):
      %r = tile.apply mul %e0, %e1 : (f32, f32) -> f32
      tile.yield %r : f32
    }
    tile.move %y to %out : !t to !t
  }
  return
}
