// RUN: fractile-opt %s --cube-lower-matmuls 2>/dev/null | FileCheck %s

#plan = #cube.plan<m = [64, 64], k = [64, 128], n = [64, 64], splits = 1,
                   lhs_bypass = false, rhs_bypass = false, double_buffer = true>
!t = !tile.tile<256x256xf16>

// CHECK: tile.loop parallel
// CHECK: cube.task
// CHECK: cube.weigh
// CHECK: cube.alloc : <64x128xf16, l1>
// CHECK: cube.mmad
// CHECK: cube.fixpipe
// CHECK-NOT: tile.statement
func.func @a_task_for_each_tile(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
