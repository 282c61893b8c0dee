// RUN: fractile-opt %s --tile-fuse --tile-follow-grain=operands 2>/dev/null \
// RUN:   | FileCheck %s

// CHECK: tile.alloc {storage = #tile.storage<order = [1, 0]
func.func @kernel(%w: !tile.tile<8x64xf32>) {
  %turned = tile.view %w[0, 0] [64, 8] by (d0, d1) -> (d1, d0) : <8x64xf32> -> <64x8xf32>
  %t = tile.alloc : <64x8xf32>
  tile.move %turned to %t : <64x8xf32> to <64x8xf32>
  return
}
