// RUN: fractile-opt %s --cube-plan-matmuls --cube-keep-sums 2>/dev/null \
// RUN:   | FileCheck %s

!t = !tile.tile<64x64xf32>

// CHECK: %[[ACC:.*]] = tile.alloc
// CHECK: cube.keep %[[ACC]] in {{.*}}<64x64xf32, l0c>
// CHECK: tile.loop
// CHECK: %[[COPY:.*]] = tile.alloc
// CHECK: tile.move %[[ACC]] to %[[COPY]]
// CHECK: tile.reduce add %[[COPY]]
func.func @kernel(%a: !t, %out: !tile.tile<64x1xf32>) {
  %c4 = arith.constant 4 : index
  cube.task block {
    %acc = tile.alloc : !t
    tile.loop %k in %c4 {
      tile.statement adds {
        %c = tile.matmul %a, %a : !t, !t -> !t
        tile.move %c to %acc : !t to !t
      }
    }
    tile.statement {
      %sums = tile.reduce add %acc along [1] : !t -> <64x1xf32>
      tile.move %sums to %out : <64x1xf32> to <64x1xf32>
    }
  }
  return
}
