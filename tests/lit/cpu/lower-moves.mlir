// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lower-moves 2>/dev/null | FileCheck %s

!t = !tile.tile<256xf32>

// CHECK: tile.loop
// CHECK: %[[V:.*]] = llvm.load {{.*}} -> vector<16xf32>
// CHECK: %[[N:.*]] = arith.negf %[[V]]
// CHECK: llvm.store %[[N]]
// CHECK-NOT: tile.statement
func.func @one_loop(%x: !t, %out: !t) {
  tile.statement {
    %y = tile.map(%x : !t) -> !t {
    ^bb0(%e0: f32):
      %r = tile.apply neg %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %y to %out : !t to !t
  }
  return
}
