// RUN: fractile-opt %s --cpu-round-shared-halves 2>/dev/null | FileCheck %s

!t = !tile.tile<8xf16>

// CHECK-LABEL: @two_users
// CHECK: tile.apply convert %{{.*}} : (f16) -> f16
func.func @two_users(%x: !t, %p: !t, %q: !t) {
  %y = tile.map(%x : !t) -> !t {
  ^bb0(%e: f16):
    %square = tile.apply mul %e, %e : (f16, f16) -> f16
    tile.yield %square : f16
  }
  tile.move %y to %p : !t to !t
  tile.move %y to %q : !t to !t
  return
}

// CHECK-LABEL: @one_user
// CHECK-NOT: convert
func.func @one_user(%x: !t, %p: !t, %q: !t) {
  %y = tile.map(%x : !t) -> !t {
  ^bb0(%e: f16):
    %square = tile.apply mul %e, %e : (f16, f16) -> f16
    tile.yield %square : f16
  }
  tile.move %y to %p : !t to !t
  return
}
