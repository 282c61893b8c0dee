// RUN: fractile-opt %s --cube-assign-addresses 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// CHECK: cube.alloc at 0 slots 2
// CHECK: cube.alloc at 512 :
func.func @one_after_another(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 unscheduled {
  ^bb0(%core: index):
    %a = cube.alloc slots 2 : !ub
    %b = cube.alloc : !ub
  }
  return
}
