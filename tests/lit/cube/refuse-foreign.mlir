// RUN: not fractile-opt %s --tile-set-target=target=cube --cube-refuse-foreign 2>&1 | FileCheck %s

// CHECK: error: the cube has no float64
func.func @float64_is_refused(%arg0: !tile.tile<8xf64>) -> !tile.tile<8xf64> {
  %0 = tile.map(%arg0 : !tile.tile<8xf64>) -> <8xf64> {
  ^bb0(%arg1: f64):
    tile.yield %arg1 : f64
  }
  return %0 : !tile.tile<8xf64>
}
