// RUN: not fractile-run %s 2>&1 | FileCheck %s

func.func @kernel(%x: !tile.tile<4xf32>, %y: !tile.tile<f32>) {
  %c5 = arith.constant 5 : index
  tile.loop %i in %c5 {
    // CHECK: out-of-range.mlir:[[@LINE+1]]: index 4 is out of range for an axis of size 4
    %element = tile.view %x[%i] [] by () -> (0) : <4xf32> -> <f32>
    tile.move %element to %y : <f32> to <f32>
  }
  return
}
