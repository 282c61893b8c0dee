// RUN: fractile-opt %s --cube-insert-checks 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// CHECK: tile.check index {{.*}}"slot {0} is out of range for a buffer of {1}"
// CHECK-NEXT: cube.slot
func.func @four_of_two(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 {
  ^bb0(%core: index):
    tile.loop %i in %c4 {
      %both = cube.alloc at 0 slots 2 : !ub
      %a = cube.slot %both[%i] : !ub
    }
  }
  return
}
