// RUN: fractile-opt %s --fractile-tiled=target=cube --cube-schedule --cube-deal-tasks 2>/dev/null \
// RUN:   | FileCheck %s --implicit-check-not=cube.task --implicit-check-not='{{ lag }}'

// CHECK: cube.weigh
// CHECK: cube.enlist [%{{.*}}] steps
// CHECK: cube.phase block
// CHECK: cube.share
// CHECK: tile.loop %[[NOW:.*]] in
// CHECK: cube.fetch %[[NOW]] :
// CHECK: cube.mmad
// CHECK: cube.apply exp
// CHECK: cube.fetch
// CHECK: cube.mmad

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
