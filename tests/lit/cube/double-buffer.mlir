// RUN: fractile-opt %s --cube-double-buffer 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// CHECK-LABEL: @alternates
// CHECK: %[[BOTH:.*]] = cube.alloc slots 2
// CHECK: cube.slot %[[BOTH]]
func.func @alternates(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled {
  ^bb0(%core: index):
    tile.loop %i in %c4 {
      %a = cube.alloc : !ub
      cube.copy %x to %a : !t to !ub
      cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
    }
  }
  return
}

// CHECK-LABEL: @turned_off
// CHECK-NOT: cube.slot
func.func @turned_off(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled one_slot {
  ^bb0(%core: index):
    tile.loop %i in %c4 {
      %a = cube.alloc : !ub
      cube.copy %x to %a : !t to !ub
      cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
    }
  }
  return
}
