// RUN: fractile-opt %s --fractile-tiled=target=cpu:x86-64-v3 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=TILED
// RUN: fractile-opt %s --fractile-layout=target=cpu:x86-64-v3 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=LAYOUT
// RUN: fractile-opt %s --fractile-vector=target=cpu:x86-64-v3 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=VECTOR --implicit-check-not=tile.move --implicit-check-not=cpu.tile.mma
// RUN: fractile-opt %s --fractile-llvm=target=cpu:x86-64-v3 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not=arith. --implicit-check-not=scf.

// Partial sums stay in fp32, and are rounded after the last block of K.
// TILED: cpu.parallel
// TILED: tile.alloc : <{{.*}}xf32>
// TILED: cpu.tile.mma {{.*}}xf16> into <{{.*}}xf32>
// TILED-NEXT: scf.if
// TILED: tile.move {{.*}}xf32> to <{{.*}}xf16>

// B goes into panels outside the loop over the strips of A.
// LAYOUT: tile.alloc : <256x{{.*}}xf32> in #tile.layout<[[NR:[0-9]+]], ({{[0-9]+}}, [[NR]] x 1)>
// LAYOUT: tile.move {{.*}}xf16> to <{{.*}}xf32>
// LAYOUT: tile.loop
// LAYOUT: tile.move {{.*}}xf16> to <{{.*}}xf32>
// LAYOUT-NEXT: }
// LAYOUT-NEXT: cpu.tile.mma {{.*}} : <{{.*}}xf32>, <{{.*}}xf32> into

// VECTOR: vector.fma {{.*}} : vector<8xf32>

// LLVM: llvm.func internal @task0(
// LLVM: llvm.func @fractile_entry(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// LLVM: llvm.mlir.addressof @task0

!t = !tile.tile<1024x1024xf16>
func.func @kernel(%a: !t, %b: !t, %out: !t) {
  %c = tile.matmul %a, %b : !t, !t -> !t
  tile.move %c to %out : !t to !t
  return
}
