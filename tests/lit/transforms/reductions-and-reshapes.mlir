// RUN: fractile-opt %s --fractile-prepare --split-input-file 2>/dev/null | FileCheck %s

// CHECK-LABEL: @rows_come_first
// CHECK: tile.reduce add %arg0 along [1]
// CHECK: tile.reduce add %{{.*}} along [0] : <300x1xf32>
func.func @rows_come_first(%x: !tile.tile<300x100xf32>) -> !tile.tile<1x1xf32> {
  %sum = tile.reduce add %x along [0, 1] : <300x100xf32> -> <1x1xf32>
  return %sum : !tile.tile<1x1xf32>
}

// -----

// CHECK-LABEL: @a_long_axis_is_cut
// CHECK: tile.loop parallel "chunks"
// CHECK: tile.reduce max %{{.*}} along [0] : <64xi32>
func.func @a_long_axis_is_cut(%x: !tile.tile<1048576xi32>) -> !tile.tile<1xi32> {
  %top = tile.reduce max %x along [0] : <1048576xi32> -> <1xi32>
  return %top : !tile.tile<1xi32>
}

// -----

// CHECK-LABEL: @a_split_aliases
// CHECK: tile.reshape %arg0 {along = array<i64: 0, 1, 1>,
func.func @a_split_aliases(%x: !tile.tile<8x6xf32> {tile.layout = #tile.layout<?, 1>},
                           %y: !tile.tile<8x2x3xf32>) {
  %r = tile.reshape %x : <8x6xf32> -> <8x2x3xf32>
  tile.move %r to %y : <8x2x3xf32> to <8x2x3xf32>
  return
}

// -----

// CHECK-LABEL: @a_merge_over_a_gap_copies
// CHECK: tile.move %arg0 to %[[COPY:[0-9]+]]
// CHECK: tile.reshape %[[COPY]]
func.func @a_merge_over_a_gap_copies(
    %x: !tile.tile<8x6xf32> {tile.layout = #tile.layout<7, 1>}, %y: !tile.tile<48xf32>) {
  %r = tile.reshape %x : <8x6xf32> -> <48xf32>
  tile.move %r to %y : <48xf32> to <48xf32>
  return
}
