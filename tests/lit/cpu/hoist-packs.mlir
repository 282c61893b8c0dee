// RUN: fractile-opt %s --cpu-hoist-packs 2>/dev/null | FileCheck %s

#plan = #cpu.plan<scheme = outer, rows = [6], columns = [16], mc = 6, kc = 128, nc = 64,
                  lhs = in_place, rhs = per_block, prefetch = false>
!t = !tile.tile<256x256xf16>

// CHECK-LABEL: @invariant
// CHECK: %[[PACKED:.*]] = tile.alloc
// CHECK: tile.move %arg1 to
// CHECK: tile.loop
// CHECK: rhs = ahead
func.func @invariant(%a: !t, %b: !t, %out: !t) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    tile.statement {
      %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
      tile.move %c to %out : !t to !t
    }
  }
  return
}

// CHECK-LABEL: @written_in_the_loop
// CHECK-NOT: tile.alloc
// CHECK: rhs = per_block
func.func @written_in_the_loop(%a: !t, %b: !t, %out: !t) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    tile.statement {
      %c = tile.matmul %a, %b {plan = #plan} : !t, !t -> !t
      tile.move %c to %out : !t to !t
    }
    tile.statement {
      tile.move %out to %b : !t to !t
    }
  }
  return
}

!huge = !tile.tile<8192x8192xf32>

// CHECK-LABEL: @too_large_to_keep
// CHECK-NOT: tile.alloc
// CHECK: rhs = per_block
func.func @too_large_to_keep(%a: !huge, %b: !huge, %out: !huge) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    tile.statement {
      %c = tile.matmul %a, %b {plan = #plan} : !huge, !huge -> !huge
      tile.move %c to %out : !huge to !huge
    }
  }
  return
}
