// RUN: fractile-opt %s --tile-expand-unfolds 2>/dev/null | FileCheck %s

// Zeros before the source, zeros after it, and then the source.
// CHECK-COUNT-2: tile.map() -> <1xf32>
// CHECK: %[[INSIDE:.*]] = tile.view %arg1[1] [100]
// CHECK: tile.move %arg0 to %[[INSIDE]]
func.func @padding(%x: !tile.tile<100xf32>, %out: !tile.tile<102xf32>) {
  %padded = tile.unfold %x[-1] digits [102]
      {groups = array<i64: 1>, along = array<i64: 0>, steps = array<i64: 1>}
      : <100xf32> -> <102xf32>
  tile.statement {
    tile.move %padded to %out : <102xf32> to <102xf32>
  }
  return
}
