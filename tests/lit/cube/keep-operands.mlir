// RUN: fractile-opt %s --tile-fuse --cube-form-tasks --cube-plan-matmuls --cube-split-statements --cube-keep-operands 2>/dev/null \
// RUN:   | FileCheck %s

// Each tile of N would load the block of q again.
// CHECK: %[[T:.*]] = tile.alloc : <128x128xf16>
// CHECK: cube.keep %[[T]] in {{.*}} by [128, 1]
// CHECK: tile.move {{.*}} to %[[T]]
// CHECK: tile.matmul %[[T]], %arg1

!q = !tile.tile<3072x128xf16>
!k = !tile.tile<128x2048xf16>
!v = !tile.tile<2048x128xf16>
!s = !tile.tile<3072x2048xf16>

func.func @kernel(%q: !q, %k: !k, %v: !v, %out: !q) {
  %s = tile.matmul %q, %k : !q, !k -> !s
  %p = tile.map(%s : !s) -> !s {
  ^bb0(%e: f16):
    %r = tile.apply exp %e : (f16) -> f16
    tile.yield %r : f16
  }
  %o = tile.matmul %p, %v : !s, !v -> !q
  tile.move %o to %out : !q to !q
  return
}
