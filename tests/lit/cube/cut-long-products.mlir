// RUN: fractile-opt %s --cube-cut-long-products 2>/dev/null | FileCheck %s

#plan = #cube.plan<m = [64, 64], k = [64, 128], n = [64, 64], splits = 1,
                   lhs_bypass = false, rhs_bypass = false, double_buffer = true>

// The test of K goes around the loop that the cores share.
// CHECK: scf.if
// CHECK-NEXT: tile.loop parallel
// CHECK: scf.if
// CHECK-NEXT: tile.loop parallel
// CHECK: does not fit int32
func.func @run_time_depth(%a: !tile.tile<4x?xi8>, %b: !tile.tile<?x64xi8>, %out: !tile.tile<3x4x64xi32>) {
  %k = tile.dim %a, 1 : <4x?xi8>
  %rows = tile.dim %b, 0 : <?x64xi8>
  %c3 = arith.constant 3 : index
  tile.loop parallel %i in %c3 {
    %own = tile.view %out[%i, 0, 0] [4, 64] by (m, n) -> (0, m, n) : <3x4x64xi32> -> <4x64xi32>
    tile.statement {
      %c = tile.matmul %a, %b {plan = #plan} : <4x?xi8>, <?x64xi8> -> <4x64xi32>
      tile.move %c to %own : <4x64xi32> to <4x64xi32>
    }
  }
  return
}
