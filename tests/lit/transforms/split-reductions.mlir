// RUN: fractile-opt %s --tile-split-reductions 2>/dev/null | FileCheck %s

// CHECK-LABEL: @rows_come_first
// CHECK: tile.reduce add %arg0 along [1]
// CHECK: tile.reduce add %{{.*}} along [0] : <300x1xf32>
func.func @rows_come_first(%x: !tile.tile<300x100xf32>, %out: !tile.tile<1x1xf32>) {
  tile.statement {
    %sum = tile.reduce add %x along [0, 1] : <300x100xf32> -> <1x1xf32>
    tile.move %sum to %out : !tile.tile<1x1xf32> to !tile.tile<1x1xf32>
  }
  return
}

// CHECK-LABEL: @a_long_axis_is_cut
// CHECK: tile.loop parallel "chunks"
// CHECK: tile.reduce max %{{.*}} along [0] : <64xi32>
func.func @a_long_axis_is_cut(%x: !tile.tile<1048576xi32>, %out: !tile.tile<1xi32>) {
  tile.statement {
    %top = tile.reduce max %x along [0] : <1048576xi32> -> <1xi32>
    tile.move %top to %out : !tile.tile<1xi32> to !tile.tile<1xi32>
  }
  return
}
