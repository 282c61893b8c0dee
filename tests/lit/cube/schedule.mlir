// RUN: fractile-opt %s --cube-schedule 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// Buffers whose lives do not overlap take turns in one ring, with one set of flags.
// CHECK-LABEL: @a_ring
// CHECK-COUNT-4: cube.set_flag mte3 -> mte2
// CHECK: tile.loop
// CHECK: %[[SLOT:.*]] = cube.turn 0 of %c4
// CHECK-NEXT: %[[BOTH:.*]] = cube.alloc at 0 slots 4
// CHECK-NEXT: cube.slot %[[BOTH]][%[[SLOT]]]
// CHECK-NEXT: cube.wait_flag mte3 -> mte2, 0 + %[[SLOT]]
// CHECK-NEXT: cube.copy %arg0
// CHECK-NEXT: cube.set_flag mte2 -> mte3, 0 + %[[SLOT]]
// CHECK-NEXT: cube.wait_flag mte2 -> mte3, 0 + %[[SLOT]]
// CHECK-NEXT: cube.copy {{.*}} to %arg1
// CHECK-NEXT: cube.set_flag mte3 -> mte2, 0 + %[[SLOT]]
// CHECK-NEXT: cube.turn 0 of %c4
// CHECK-NEXT: cube.alloc at 0 slots 4
// CHECK: }
// CHECK-COUNT-4: cube.wait_flag mte3 -> mte2
func.func @a_ring(%x: !t, %y: !t, %z: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled {
  ^bb0(%core: index):
    tile.loop %i in %c4 {
      %a = cube.alloc : !ub
      cube.copy %x to %a : !t to !ub
      cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
      %b = cube.alloc : !ub
      cube.copy %x to %b : !t to !ub
      cube.copy %b[%c0, %c0, %c8, %c8] to %z : !ub to !t
    }
  }
  return
}

// A buffer may also go round inside a loop.
// CHECK-LABEL: @one_slot
// CHECK-NOT: cube.slot
// CHECK: cube.alloc at 0 :
// CHECK: cube.set_flag mte3 -> mte2, [[ID:.]]
// CHECK-NEXT: tile.loop
// CHECK-NEXT: cube.wait_flag mte3 -> mte2, [[ID]]
func.func @one_slot(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled one_slot {
  ^bb0(%core: index):
    %a = cube.alloc : !ub
    tile.loop %i in %c4 {
      cube.copy %x to %a : !t to !ub
      cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
    }
  }
  return
}
