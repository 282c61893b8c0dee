// RUN: fractile-opt %s --tile-order-digits 2>/dev/null | FileCheck %s

// K is (y, x, c) for a channels-last image.
// CHECK: digits [3, 3, 32, 5, 7]
func.func @channels_last(
    %x: !tile.tile<32x5x7xf16> {tile.layout = #tile.layout<1, 224, 32>},
    %w: !tile.tile<4x288xf16>, %out: !tile.tile<4x35xf16>) {
  %windows = tile.unfold %x[0, -1, -1] digits [32, 3, 3, 5, 7]
      {groups = array<i64: 3, 2>, along = array<i64: 0, 1, 2, 1, 2>,
       steps = array<i64: 1, 1, 1, 1, 1>} : <32x5x7xf16> -> <288x35xf16>
  tile.statement {
    %y = tile.matmul %w, %windows : <4x288xf16>, <288x35xf16> -> <4x35xf16>
    tile.move %y to %out : <4x35xf16> to <4x35xf16>
  }
  return
}
