// RUN: fractile-opt %s --fractile-tiled=target=cube 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=TILED --implicit-check-not=_flag --implicit-check-not=tile.move
// RUN: fractile-opt %s --fractile-layout=target=cube 2>/dev/null | FileCheck %s --check-prefix=LAYOUT
// RUN: fractile-opt %s --fractile-llvm=target=cube:950 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not=cube. --implicit-check-not=fmuladd

// The vector cores widen A, since mmad takes operands of one type.
// TILED: cube.phase block on %c24 unscheduled
// TILED: cube.on vector
// TILED: cube.apply convert {{.*}}xf16, ub> into <{{.*}}xf32, ub>
// TILED: cube.on cube of %c1 lag
// TILED: cube.mmad

// Every "free" flag is set before the loops and awaited after them.
// LAYOUT: cube.enlist
// LAYOUT: cube.phase block on %c24 {
// LAYOUT-DAG: cube.set_flag mte1 -> mte2, 0{{$}}
// LAYOUT-DAG: cube.set_flag mte1 -> mte2, 1{{$}}
// LAYOUT: cube.share
// LAYOUT: cube.set_cross_flag mte3, 0
// LAYOUT: cube.wait_flag mte1 -> mte2, 0 + %[[SLOT:[0-9]+]]
// LAYOUT-NEXT: cube.wait_cross_flag 0
// LAYOUT: cube.set_flag mte2 -> mte1, 0 + %[[SLOT]]
// LAYOUT: cube.fixpipe
// LAYOUT: cube.wait_flag mte1 -> mte2, 1{{$}}

// LLVM: llvm.func @fractile_entry

func.func @kernel(%a: !tile.tile<2048x2048xf16>, %b: !tile.tile<2048x2048xf32>,
                  %out: !tile.tile<2048x2048xf32>) {
  %c = tile.matmul %a, %b : <2048x2048xf16>, <2048x2048xf32> -> <2048x2048xf32>
  tile.move %c to %out : <2048x2048xf32> to <2048x2048xf32>
  return
}
