// RUN: fractile-opt %s --tile-resolve-reshapes 2>/dev/null | FileCheck %s

// CHECK-LABEL: @a_split_aliases
// CHECK: tile.reshape %arg0 {along = array<i64: 0, 1, 1>,
func.func @a_split_aliases(%x: !tile.tile<8x6xf32> {tile.layout = #tile.layout<?, 1>},
                           %y: !tile.tile<8x2x3xf32>) {
  %r = tile.reshape %x : <8x6xf32> -> <8x2x3xf32>
  tile.move %r to %y : <8x2x3xf32> to <8x2x3xf32>
  return
}

// CHECK-LABEL: @a_merge_over_a_gap_copies
// CHECK: tile.move %arg0 to %[[COPY:[0-9]+]]
// CHECK: tile.reshape %[[COPY]]
func.func @a_merge_over_a_gap_copies(
    %x: !tile.tile<8x6xf32> {tile.layout = #tile.layout<7, 1>}, %y: !tile.tile<48xf32>) {
  %r = tile.reshape %x : <8x6xf32> -> <48xf32>
  tile.move %r to %y : <48xf32> to <48xf32>
  return
}
