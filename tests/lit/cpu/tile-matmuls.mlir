// RUN: fractile-opt %s --cpu-tile-matmuls 2>/dev/null | FileCheck %s

#plan = #cpu.plan<scheme = outer, rows = [6], columns = [16], mc = 6, kc = 128, nc = 64,
                  lhs = in_place, rhs = per_block, prefetch = false>
!t = !tile.tile<256x256xf32>

// The blocks of N and of K; the sums are the destination itself.
// CHECK-NOT: tile.alloc
// CHECK: tile.loop %{{.*}} in %c4
// CHECK: tile.loop %{{.*}} in %c2
// CHECK: cpu.tile.mma {{.*}} : <256x128xf32>, <128x64xf32> into <256x64xf32>
// CHECK-NOT: tile.matmul
func.func @blocks(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
