// RUN: fractile-opt %s --tile-hoist-checks 2>/dev/null | FileCheck %s

// CHECK-LABEL: @checks_come_before_writes
// CHECK-NOT: tile.move
// CHECK: tile.loop
// CHECK: tile.check index {{.*}}"too far"
// CHECK: tile.loop
// CHECK-NOT: tile.check
// CHECK: tile.move
func.func @checks_come_before_writes(%x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  %c4 = arith.constant 4 : index
  %c7 = arith.constant 7 : index
  tile.loop %i in %c7 {
    tile.move %x to %y : <4xf32> to <4xf32>
    %ok = arith.cmpi sle, %i, %c4 : index
    tile.check index %ok, "too far"
  }
  return
}
