// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lower-mmas 2>/dev/null | FileCheck %s

#plan = #cpu.plan<scheme = outer, rows = [6], columns = [16], mc = 6, kc = 128, nc = 64,
                  lhs = in_place, rhs = in_place, prefetch = false>

// Six rows of two vectors stay in registers for all of K.
// CHECK: :12 = scf.for
// CHECK-COUNT-12: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT: cpu.tile.mma
func.func @block(%a: !tile.tile<6x128xf32>, %b: !tile.tile<128x64xf32>, %sums: !tile.tile<6x64xf32>) {
  %false = arith.constant false
  cpu.tile.mma %a, %b into %sums if %false {plan = #plan}
      : <6x128xf32>, <128x64xf32> into <6x64xf32>
  return
}
