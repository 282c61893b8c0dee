// RUN: fractile-opt %s --tile-widen-products 2>/dev/null | FileCheck %s

// CHECK-LABEL: @converted
// CHECK: tile.matmul {{.*}} -> <4x64xi64>
func.func @converted(%a: !tile.tile<4x33026xui8>, %b: !tile.tile<33026x64xui8>, %out: !tile.tile<4x64xf32>) {
  %c = tile.matmul %a, %b : <4x33026xui8>, <33026x64xui8> -> <4x64xi32>
  %y = tile.map(%c : !tile.tile<4x64xi32>) -> <4x64xf32> {
  ^bb0(%x: i32):
    %real = tile.apply convert %x : (i32) -> f32
    tile.yield %real : f32
  }
  tile.move %y to %out : <4x64xf32> to <4x64xf32>
  return
}

// CHECK-LABEL: @checked
// CHECK: tile.matmul {{.*}} -> <4x64xi32>
func.func @checked(%a: !tile.tile<4x33026xui8>, %b: !tile.tile<33026x64xui8>, %out: !tile.tile<4x64xi32>) {
  %c = tile.matmul %a, %b : <4x33026xui8>, <33026x64xui8> -> <4x64xi32>
  tile.move %c to %out : <4x64xi32> to <4x64xi32>
  return
}
