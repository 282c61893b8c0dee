// RUN: fractile-opt %s --tile-fuse --cube-add-in-place 2>/dev/null | FileCheck %s

!t = !tile.tile<8x8xf32>

// CHECK: tile.statement adds {
// CHECK-NEXT: %[[C:.*]] = tile.matmul
// CHECK-NEXT: tile.move %[[C]] to %arg1
func.func @kernel(%a: !t, %acc: !t) {
  %c = tile.matmul %a, %a : !t, !t -> !t
  %sum = tile.map(%acc, %c : !t, !t) -> !t {
  ^bb0(%x: f32, %y: f32):
    %r = tile.apply add %x, %y : (f32, f32) -> f32
    tile.yield %r : f32
  }
  tile.move %sum to %acc : !t to !t
  return
}
