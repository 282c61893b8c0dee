// RUN: fractile-opt %s --tile-bind-results 2>/dev/null | FileCheck %s

// CHECK-LABEL: @results(%arg0: !tile.tile<4x4xf32>) {
// CHECK: %[[R:.*]] = tile.alloc result 1 : <4x4xf32>
// CHECK: %[[C:.*]] = tile.matmul
// CHECK: tile.move %[[C]] to %[[R]]
func.func @results(%x: !tile.tile<4x4xf32>) -> (!tile.tile<4x4xf32>, !tile.tile<4x4xf32>) {
  %c = tile.matmul %x, %x : <4x4xf32>, <4x4xf32> -> <4x4xf32>
  return %x, %c : !tile.tile<4x4xf32>, !tile.tile<4x4xf32>
}
