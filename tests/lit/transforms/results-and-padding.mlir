// RUN: fractile-opt %s --tile-bind-results --tile-zero-padding | FileCheck %s

// CHECK-LABEL: @results(%arg0: !tile.tile<4x4xf32>) {
// CHECK: %[[R:.*]] = tile.alloc result 1 : <4x4xf32>
// CHECK: %[[C:.*]] = tile.matmul
// CHECK: tile.move %[[C]] to %[[R]]
func.func @results(%x: !tile.tile<4x4xf32>) -> (!tile.tile<4x4xf32>, !tile.tile<4x4xf32>) {
  %c = tile.matmul %x, %x : <4x4xf32>, <4x4xf32> -> <4x4xf32>
  return %x, %c : !tile.tile<4x4xf32>, !tile.tile<4x4xf32>
}

#nz = #tile.layout<(256, 16 x 16), (1280, 16 x 1)>

// CHECK-LABEL: @padding
// CHECK-NOT: padded %arg0
// CHECK: tile.view padded %arg1[69, 0] [11, 112]
// CHECK: tile.view padded %arg1[0, 99] [69, 13]
func.func @padding(%x: !tile.tile<69x99xf16> {tile.layout = #nz},
                   %y: !tile.tile<69x99xf16> {tile.layout = #nz}) {
  tile.move %x to %y : <69x99xf16> to <69x99xf16>
  return
}
