// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lengthen-reductions 2>&1 | FileCheck %s

!x = !tile.tile<9x100x3xf32>

// CHECK-LABEL: @kept_axes_are_joined
// CHECK: tile.reduce {{.*}}<9x1x300xf32>
func.func @kept_axes_are_joined(%x: !x, %out: !tile.tile<1x100x3xf32>) {
  tile.statement {
    %y = tile.reduce add %x along [0] : !x -> <1x100x3xf32>
    tile.move %y to %out : <1x100x3xf32> to <1x100x3xf32>
  }
  return
}

// CHECK-LABEL: @a_reduced_axis_stays_apart_from_a_kept_one
// CHECK: tile.reduce {{.*}}<9x100x3xf32>
func.func @a_reduced_axis_stays_apart_from_a_kept_one(%x: !x, %out: !tile.tile<9x1x3xf32>) {
  tile.statement {
    %y = tile.reduce add %x along [1] : !x -> <9x1x3xf32>
    tile.move %y to %out : <9x1x3xf32> to <9x1x3xf32>
  }
  return
}
