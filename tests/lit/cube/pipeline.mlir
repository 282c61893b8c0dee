// RUN: fractile-opt %s --fractile-tiled=target=cube 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=TILED --implicit-check-not=_flag --implicit-check-not=tile.move
// RUN: fractile-opt %s --fractile-layout=target=cube 2>/dev/null | FileCheck %s --check-prefix=LAYOUT
// RUN: fractile-opt %s --fractile-llvm=target=cube:950 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not=cube. --implicit-check-not=fmuladd

// The vector cores widen A first, since mmad takes operands of one type.
// TILED: cube.phase vector on %c48 unscheduled
// TILED: cube.copy {{.*}}xf16, ub> to !cube.buffer<{{.*}}xf32, ub>
// TILED: cube.phase cube on %c24 unscheduled
// TILED: cube.mmad

// Every "free" flag is set before the loops and awaited after them.
// LAYOUT: cube.phase cube on %c24 {
// LAYOUT-DAG: cube.set_flag mte1 -> mte2, 0{{$}}
// LAYOUT-DAG: cube.set_flag mte1 -> mte2, 1{{$}}
// LAYOUT: tile.loop
// LAYOUT: cube.alloc at 0 : <128x256xf32, l0c>
// LAYOUT: cube.alloc at 0 slots 2 : <128x128xf32, l1>
// LAYOUT: cube.wait_flag mte1 -> mte2, 0 + %[[SLOT:[0-9]+]]
// LAYOUT: cube.alloc at 131072 slots 2 : <128x256xf32, l1>
// LAYOUT: cube.set_flag mte2 -> mte1, 0 + %[[SLOT]]
// LAYOUT-NOT: cube.barrier
// LAYOUT: cube.fixpipe
// LAYOUT: cube.wait_flag mte1 -> mte2, 1{{$}}

// LLVM: llvm.func @fractile_entry

func.func @kernel(%a: !tile.tile<2048x2048xf16>, %b: !tile.tile<2048x2048xf32>,
                  %out: !tile.tile<2048x2048xf32>) {
  %c = tile.matmul %a, %b : <2048x2048xf16>, <2048x2048xf32> -> <2048x2048xf32>
  tile.move %c to %out : <2048x2048xf32> to <2048x2048xf32>
  return
}
