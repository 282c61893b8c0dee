// RUN: fractile-opt %s --cube-lower-moves 2>/dev/null | FileCheck %s

!t = !tile.tile<256x256xf32>

// CHECK: tile.loop parallel
// CHECK: cube.task
// CHECK: cube.copy {{.*}} to !cube.buffer<{{.*}}, ub>
// CHECK: cube.apply exp
// CHECK: cube.copy {{.*}}, ub> to !tile.tile
// CHECK-NOT: tile.statement
func.func @through_ub(%x: !t, %out: !t) {
  tile.statement {
    %y = tile.map(%x : !t) -> !t {
    ^bb0(%e0: f32):
      %r = tile.apply exp %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %y to %out : !t to !t
  }
  return
}
