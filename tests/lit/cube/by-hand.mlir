// A hand-written program round-trips, and runs: out = transpose(a) @ a, with the product
// passing through L1 to be multiplied by a again.

// RUN: fractile-opt %s | fractile-opt | FileCheck %s --check-prefix=TEXT
// RUN: fractile-run %s --target=cube --input=iota --time | FileCheck %s

// CHECK:      modelled time: {{[0-9]+}} cycles
// CHECK-NEXT: out: float32 [2, 2]
// CHECK-NEXT: 12 22
// CHECK-NEXT: 20 36

!l1 = !cube.buffer<16x16xf16, l1>
!l0a = !cube.buffer<16x16xf16, l0a>
!l0b = !cube.buffer<16x16xf16, l0b>
!l0c = !cube.buffer<16x16xf32, l0c>

func.func @kernel(%a: !tile.tile<2x2xf16>, %out: !tile.tile<2x2xf32> {tile.name = "out"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %false = arith.constant false
  // TEXT: cube.phase cube on %c1
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // TEXT: cube.alloc at 0 slots 2 : <16x16xf16, l1>
    %staged = cube.alloc at 0 slots 2 : !l1
    %product = cube.slot %staged[%c1] : !l1
    %lhs = cube.alloc at 0 : !l0a
    %rhs = cube.alloc at 512 : !l0b
    %sums = cube.alloc at 0 : !l0c
    cube.copy %a to %staged : !tile.tile<2x2xf16> to !l1
    cube.copy %a to %rhs : !tile.tile<2x2xf16> to !l0b
    // TEXT: cube.set_flag mte2 -> mte1, 0 + %c1
    cube.set_flag mte2 -> mte1, 0 + %c1
    cube.wait_flag mte2 -> mte1, 1
    // TEXT: cube.copy transpose %{{.*}}[%c0, %c0, %c2, %c2] to
    cube.copy transpose %staged[%c0, %c0, %c2, %c2] to %lhs : !l1 to !l0a
    cube.set_flag mte1 -> m, 0
    cube.wait_flag mte1 -> m, 0
    // TEXT: cube.mmad {{.*}}[%c0, %c0] sizes[%c2, %c2, %c2] if %false
    cube.mmad %lhs, %rhs into %sums[%c0, %c0] sizes [%c2, %c2, %c2] if %false : !l0a, !l0b into !l0c
    cube.set_flag m -> fix, 0
    cube.wait_flag m -> fix, 0
    cube.fixpipe %sums[%c0, %c0, %c2, %c2] to %product : !l0c to !l1
    cube.set_flag fix -> mte1, 0
    cube.wait_flag fix -> mte1, 0
    cube.copy %product[%c0, %c0, %c2, %c2] to %lhs : !l1 to !l0a
    cube.set_flag mte1 -> m, 0
    cube.wait_flag mte1 -> m, 0
    cube.mmad %lhs, %rhs into %sums[%c0, %c0] sizes [%c2, %c2, %c2] if %false : !l0a, !l0b into !l0c
    cube.set_flag m -> fix, 0
    cube.wait_flag m -> fix, 0
    cube.fixpipe %sums[%c0, %c0, %c2, %c2] to %out : !l0c to !tile.tile<2x2xf32>
  }
  return
}
