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

// CHECK-LABEL: @neighbours_share_a_loop_and_its_loads
// CHECK: tile.loop
// CHECK: %[[V:.*]] = llvm.load
// CHECK-NOT: llvm.load
// CHECK: llvm.store %[[V]]
// CHECK-NOT: tile.loop
// CHECK: llvm.store %[[V]]
func.func @neighbours_share_a_loop_and_its_loads(%x: !t, %a: !t, %b: !t) {
  tile.statement { tile.move %x to %a : !t to !t }
  tile.statement { tile.move %a to %b : !t to !t }
  return
}
