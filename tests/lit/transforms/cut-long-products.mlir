// RUN: fractile-opt %s --tile-cut-long-products 2>/dev/null | FileCheck %s

// CHECK-LABEL: @short
// CHECK-NOT: i64
// CHECK: return
func.func @short(%a: !tile.tile<4x33025xui8>, %b: !tile.tile<33025x64xui8>, %out: !tile.tile<4x64xi32>) {
  tile.statement {
    %c = tile.matmul %a, %b : <4x33025xui8>, <33025x64xui8> -> <4x64xi32>
    tile.move %c to %out : <4x64xi32> to <4x64xi32>
  }
  return
}

// CHECK-LABEL: @checked
// CHECK: tile.loop
// CHECK: tile.matmul {{.*}} -> <{{.*}}xi32>
// CHECK: tile.check {{.*}}does not fit int32
// CHECK: tile.move {{.*}} to %arg2
func.func @checked(%a: !tile.tile<4x33026xui8>, %b: !tile.tile<33026x64xui8>, %out: !tile.tile<4x64xi32>) {
  tile.statement {
    %c = tile.matmul %a, %b : <4x33026xui8>, <33026x64xui8> -> <4x64xi32>
    tile.move %c to %out : <4x64xi32> to <4x64xi32>
  }
  return
}
