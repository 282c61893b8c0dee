// RUN: fractile-opt %s --fractile-prepare 2>/dev/null | FileCheck %s

// CHECK-LABEL: @an_index_is_computed_on_scalars_and_checked_first
// CHECK-NOT: tile.map
// CHECK: %[[N:.*]] = tile.load %arg0
// CHECK: tile.apply add %[[N]], %[[N]]
// CHECK: tile.check index
// CHECK: tile.move
func.func @an_index_is_computed_on_scalars_and_checked_first(
    %n: !tile.tile<i64> {tile.scalar}, %x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  tile.move %y to %x : <4xf32> to <4xf32>
  %twice = tile.map(%n : !tile.tile<i64>) -> <i64> {
  ^bb0(%a: i64):
    %e = tile.apply add %a, %a : (i64, i64) -> i64
    tile.yield %e : i64
  }
  %number = tile.load %twice : <i64> -> i64
  %i = tile.index %number
  %v = tile.view %x[%i] [4] by (i) -> (0) : <4xf32> -> <4xf32>
  tile.move %v to %y : <4xf32> to <4xf32>
  return
}
