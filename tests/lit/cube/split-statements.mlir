// RUN: fractile-opt %s --cube-split-statements 2>/dev/null | FileCheck %s

#plan = #cube.plan<m = [64, 64], k = [64, 128], n = [64, 64], splits = 1,
                   lhs_bypass = false, rhs_bypass = false, double_buffer = true>
#split = #cube.plan<m = [64, 64], k = [64, 128], n = [64, 64], splits = 2,
                    lhs_bypass = false, rhs_bypass = false, double_buffer = true>
!t = !tile.tile<256x256xf32>

// CHECK-LABEL: @the_vector_cores_take_exp
// CHECK: %[[C:.*]] = tile.matmul
// CHECK-NEXT: tile.move %[[C]] to %[[STORED:[0-9]+]]
// CHECK: tile.statement
// CHECK-NEXT: tile.map(%[[STORED]]
func.func @the_vector_cores_take_exp(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
    %y = tile.map(%c : !t) -> !t {
    ^bb0(%e0: f32):
      %r = tile.apply exp %e0 : (f32) -> f32
      tile.yield %r : f32
    }
    tile.move %y to %out : !t to !t
  }
  return
}

// CHECK-LABEL: @splits_add_up
// CHECK: tile.statement adds {
// CHECK-NEXT: tile.matmul
func.func @splits_add_up(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {plan = #split} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
