// RUN: fractile-run %s --dynamic-size=3 --input=iota --input=10 | FileCheck %s
// RUN: fractile-run %s --dynamic-size=3 --input=iota --input=10 --target=cube | FileCheck %s

// CHECK: 10 12 14
func.func @f(%x: !tile.tile<?xi64>, %s: !tile.tile<i64> {tile.scalar}) -> !tile.tile<?xi64> {
  %n = tile.dim %x, 0 : <?xi64>
  %number = tile.load %s : <i64> -> i64
  %first = tile.index %number
  %integers = tile.iota : <?xi64>
  %from = tile.view %integers[%first] [%n] : <?xi64> -> <?xi64>
  %y = tile.map(%x, %from : !tile.tile<?xi64>, !tile.tile<?xi64>) [%n] -> <?xi64> {
  ^bb0(%a: i64, %b: i64):
    %sum = tile.apply add %a, %b : (i64, i64) -> i64
    tile.yield %sum : i64
  }
  return %y : !tile.tile<?xi64>
}
