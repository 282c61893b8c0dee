// RUN: fractile-opt %s --cube-block-rows 2>/dev/null \
// RUN:   | FileCheck %s

// CHECK: cube.task
// CHECK: tile.loop
// CHECK: tile.alloc [%{{.*}}] : <?x4096xf32>
// CHECK-COUNT-2: tile.statement

!t = !tile.tile<64x4096xf32>
!column = !tile.tile<64x1xf32>

func.func @kernel(%x: !t, %out: !column) {
  cube.task vector {
    %e = tile.alloc : !t
    tile.statement {
      tile.move %x to %e : !t to !t
    }
    tile.statement {
      %sums = tile.reduce add %e along [1] : !t -> !column
      tile.move %sums to %out : !column to !column
    }
  }
  return
}
