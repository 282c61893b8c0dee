// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-pack-operands 2>/dev/null | FileCheck %s

#plan = #cpu.plan<scheme = outer, rows = [6], columns = [16], mc = 6, kc = 128, nc = 64,
                  lhs = in_place, rhs = per_block, prefetch = false>

// B is widened into panels of 16 columns, and A stays where it is.
// CHECK: %[[PANELS:.*]] = tile.alloc : <128x64xf32> in #tile.layout<16, ({{[0-9]+}}, 16 x 1)>
// CHECK: tile.move %arg1 to %[[PANELS]]
// CHECK: cpu.tile.mma %arg0, %[[PANELS]]
func.func @block(%a: !tile.tile<6x128xf32>, %b: !tile.tile<128x64xf16>, %sums: !tile.tile<6x64xf32>) {
  %false = arith.constant false
  cpu.tile.mma %a, %b into %sums if %false {plan = #plan}
      : <6x128xf32>, <128x64xf16> into <6x64xf32>
  return
}
