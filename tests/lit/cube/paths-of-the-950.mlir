// The 950's cube and vector cores meet on the chip: UB to L1, and L0C to UB.

// RUN: fractile-run %s --target=cube:950 --input=iota | FileCheck %s
// RUN: not fractile-run %s --target=cube:910b 2>&1 | FileCheck %s --check-prefix=OLDER

// CHECK:      2 3
// CHECK-NEXT: 6 11
// OLDER: goes from UB to L1, and the 910b has no such path

!gm = !tile.tile<2x2xf16>
!ub = !cube.buffer<16x16xf16, ub>
!l1 = !cube.buffer<16x16xf16, l1>
!l0a = !cube.buffer<16x16xf16, l0a>
!l0b = !cube.buffer<16x16xf16, l0b>
!l0c = !cube.buffer<16x16xf32, l0c>

func.func @kernel(%a: !gm, %out: !gm) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %false = arith.constant false
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %ub = cube.alloc at 0 : !ub
    %l1 = cube.alloc at 0 : !l1
    %lhs = cube.alloc at 0 : !l0a
    %rhs = cube.alloc at 0 : !l0b
    %sums = cube.alloc at 0 : !l0c
    cube.copy %a to %ub : !gm to !ub
    cube.set_flag mte2 -> mte3, 0
    cube.wait_flag mte2 -> mte3, 0
    cube.copy %ub[%c0, %c0, %c2, %c2] to %l1 : !ub to !l1
    cube.set_flag mte3 -> mte1, 0
    cube.wait_flag mte3 -> mte1, 0
    cube.copy %l1[%c0, %c0, %c2, %c2] to %lhs : !l1 to !l0a
    cube.copy %l1[%c0, %c0, %c2, %c2] to %rhs : !l1 to !l0b
    cube.set_flag mte1 -> m, 0
    cube.wait_flag mte1 -> m, 0
    cube.mmad %lhs, %rhs into %sums[%c0, %c0] sizes [%c2, %c2, %c2] if %false : !l0a, !l0b into !l0c
    cube.set_flag m -> fix, 0
    cube.wait_flag m -> fix, 0
    cube.fixpipe %sums[%c0, %c0, %c2, %c2] to %ub : !l0c to !ub
    cube.set_flag fix -> mte3, 0
    cube.wait_flag fix -> mte3, 0
    cube.copy %ub[%c0, %c0, %c2, %c2] to %out : !ub to !gm
  }
  return
}
