// RUN: fractile-opt %s --cube-encode 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>
!ub = !cube.buffer<8x8xf32, ub>

// The start of the phase, two copies and the end of each core, and the end of the phase.
// CHECK: cube.issue
// CHECK: tile.loop %{{.*}} in %c4
// CHECK-COUNT-3: cube.issue
// CHECK-NEXT: }
// CHECK-NEXT: cube.issue
// CHECK-NOT: cube.
func.func @only_issues(%x: !t, %y: !t) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  cube.phase vector on %c4 {
  ^bb0(%core: index):
    %a = cube.alloc at 0 : !ub
    cube.copy %x to %a : !t to !ub
    cube.copy %a[%c0, %c0, %c8, %c8] to %y : !ub to !t
  }
  return
}
