// RUN: fractile-opt %s --tile-forward-loads 2>/dev/null | FileCheck %s

// CHECK-LABEL: @an_index_is_computed_on_scalars
// CHECK: %[[N:.*]] = tile.load %arg0
// CHECK: %[[TWICE:.*]] = tile.apply add %[[N]], %[[N]]
// CHECK: tile.index %[[TWICE]]
func.func @an_index_is_computed_on_scalars(%n: !tile.tile<i64>) {
  %twice = tile.map(%n : !tile.tile<i64>) -> <i64> {
  ^bb0(%a: i64):
    %e = tile.apply add %a, %a : (i64, i64) -> i64
    tile.yield %e : i64
  }
  %number = tile.load %twice : <i64> -> i64
  %i = tile.index %number
  return
}
