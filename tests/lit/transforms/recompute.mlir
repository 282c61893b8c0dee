// RUN: fractile-opt %s --tile-recompute --split-input-file 2>/dev/null | FileCheck %s

!t = !tile.tile<4x4xf32>

// CHECK-LABEL: @a_view_moves_to_the_inputs
// CHECK-NOT: tile.alloc
// CHECK: %[[T:.*]] = tile.view %arg0
// CHECK: tile.map(%[[T]]
func.func @a_view_moves_to_the_inputs(%x: !t, %out: !t) {
  %y = tile.map(%x : !t) -> !t {
  ^bb0(%a: f32):
    %e = tile.apply exp %a : (f32) -> f32
    tile.yield %e : f32
  }
  %v = tile.view %y[0, 0] [4, 4] by (i, j) -> (j, i) : !t -> !t
  tile.move %v to %out : !t to !t
  return
}

// -----

!t = !tile.tile<4x4xf32>

// CHECK-LABEL: @only_a_cheap_map_is_computed_twice
// CHECK-COUNT-2: tile.apply neg
// CHECK: tile.apply exp
// CHECK-NOT: tile.apply exp
func.func @only_a_cheap_map_is_computed_twice(%x: !t, %p: !t, %q: !t) {
  %cheap = tile.map(%x : !t) -> !t {
  ^bb0(%a: f32):
    %e = tile.apply neg %a : (f32) -> f32
    tile.yield %e : f32
  }
  tile.move %cheap to %p : !t to !t
  tile.move %cheap to %q : !t to !t
  %dear = tile.map(%p : !t) -> !t {
  ^bb0(%a: f32):
    %e = tile.apply exp %a : (f32) -> f32
    tile.yield %e : f32
  }
  tile.move %dear to %x : !t to !t
  tile.move %dear to %q : !t to !t
  return
}
