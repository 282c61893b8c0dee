// RUN: fractile-opt %s --cube-bind-places | FileCheck %s --implicit-check-not=tile.place

!t = !tile.tile<8x8xf32>

// CHECK: %[[T:.*]] = tile.alloc {place = "UB"}
// CHECK: tile.move {{.*}} to %[[T]]
// CHECK: tile.matmul %arg0, %[[T]] {cube.through_l1}
func.func @kernel(%x: !t, %y: !t, %out: !t) {
  %e1 = tile.map(%y : !t) -> !t {
  ^bb0(%e: f32):
    %r = tile.apply exp %e : (f32) -> f32
    tile.yield %r : f32
  }
  tile.place %e1 in "UB" : !t
  tile.place %x in "L1" : !t
  %c = tile.matmul %x, %e1 : !t, !t -> !t
  tile.place %c in "L0C" : !t
  tile.move %c to %out : !t to !t
  return
}
