// RUN: fractile-opt %s --fractile-prepare --cpu-plan-matmuls --tile-cut-long-products --split-input-file 2>/dev/null | FileCheck %s

// CHECK-LABEL: @short
// CHECK-NOT: i64
// CHECK: return
func.func @short(%a: !tile.tile<4x33025xui8>, %b: !tile.tile<33025x64xui8>, %out: !tile.tile<4x64xi32>) {
  %c = tile.matmul %a, %b : <4x33025xui8>, <33025x64xui8> -> <4x64xi32>
  tile.move %c to %out : <4x64xi32> to <4x64xi32>
  return
}

// -----

// CHECK-LABEL: @checked
// CHECK: tile.loop
// CHECK: tile.matmul {{.*}} -> <{{.*}}xi32>
// CHECK: tile.check {{.*}}does not fit int32
// CHECK: tile.move {{.*}} to %arg2
func.func @checked(%a: !tile.tile<4x33026xui8>, %b: !tile.tile<33026x64xui8>, %out: !tile.tile<4x64xi32>) {
  %c = tile.matmul %a, %b : <4x33026xui8>, <33026x64xui8> -> <4x64xi32>
  tile.move %c to %out : <4x64xi32> to <4x64xi32>
  return
}

// -----

// CHECK-LABEL: @converted
// CHECK-NOT: tile.check
// CHECK: tile.apply convert {{.*}} : (i64) -> f32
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
