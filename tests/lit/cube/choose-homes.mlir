// RUN: fractile-opt %s --cube-choose-homes 2>/dev/null \
// RUN:   | FileCheck %s

// CHECK: %[[T:.*]] = tile.alloc
// CHECK-NEXT: %[[UB:.*]] = cube.alloc at 0 pitch 65536 kept : <1x16384xf32, ub>
// CHECK-NEXT: cube.keep %[[T]] in %[[UB]] by [256, 1]

!t = !tile.tile<64x256xf32>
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
