// RUN: fractile-opt %s --cpu-plan-matmuls --cpu-hoist-packs 2>/dev/null | FileCheck %s

!t = !tile.tile<256x256xf16>

// CHECK-LABEL: @invariant
// CHECK: %[[PACKED:.*]] = tile.alloc
// CHECK: tile.move %arg1 to
// CHECK: tile.loop
// CHECK: rhs = ahead
func.func @invariant(%a: !t, %b: !t, %out: !t) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    %c = tile.matmul %a, %b : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}

// CHECK-LABEL: @written_in_the_loop
// CHECK-NOT: tile.alloc
// CHECK: rhs = per_block
func.func @written_in_the_loop(%a: !t, %b: !t, %out: !t) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    %c = tile.matmul %a, %b : !t, !t -> !t
    tile.move %c to %out : !t to !t
    tile.move %out to %b : !t to !t
  }
  return
}
