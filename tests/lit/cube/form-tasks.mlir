// RUN: fractile-opt %s --tile-fuse --cube-form-tasks 2>/dev/null \
// RUN:   | FileCheck %s

// CHECK: tile.loop parallel %{{.*}} in %c24
// CHECK: cube.task block
// CHECK: tile.alloc : <128x2048xf16>
// CHECK-COUNT-2: tile.matmul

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
