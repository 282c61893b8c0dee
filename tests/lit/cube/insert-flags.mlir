// RUN: fractile-opt %s --cube-insert-flags 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// CHECK: cube.set_flag mte3 -> mte2, 0
// CHECK: tile.loop
// CHECK: cube.wait_flag mte3 -> mte2, 0
// CHECK-NEXT: cube.copy %arg0
// CHECK-NEXT: cube.set_flag mte2 -> mte3, 0
// CHECK-NEXT: cube.wait_flag mte2 -> mte3, 0
// CHECK-NEXT: cube.copy {{.*}} to %arg1
// CHECK-NEXT: cube.set_flag mte3 -> mte2, 0
// CHECK-NEXT: }
// CHECK-NEXT: cube.wait_flag mte3 -> mte2, 0
func.func @a_ring(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled {
  ^bb0(%core: index):
    tile.loop %i in %c4 {
      %a = cube.alloc at 0 : !ub
      cube.copy %x to %a : !t to !ub
      cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
    }
  }
  return
}
