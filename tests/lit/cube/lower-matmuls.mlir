// RUN: fractile-opt %s --cube-lower-matmuls 2>/dev/null | FileCheck %s

#plan = #cube.plan<m = [64, 64], k = [64, 128], n = [64, 64], splits = 1,
                   lhs_bypass = false, rhs_bypass = false, double_buffer = true>
!t = !tile.tile<256x256xf16>

// CHECK: cube.phase cube on %c24 unscheduled {
// CHECK: cube.alloc : <64x128xf16, l1>
// CHECK: cube.mmad
// CHECK: cube.fixpipe
// CHECK-NOT: tile.statement
func.func @one_phase(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
