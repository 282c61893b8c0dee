// RUN: fractile-opt %s --tile-merge-loops --verify-diagnostics | FileCheck %s

!t = !tile.tile<100x8xf32>
!b = !tile.tile<8x8xf32>

// CHECK-LABEL: @ragged_pieces_merge
// CHECK-NOT: tile.loop
// CHECK: %[[C:.*]] = tile.matmul %arg0, %arg1
// CHECK-NEXT: tile.move %[[C]] to %arg2
func.func @ragged_pieces_merge(%a: !t, %b: !b, %out: !t) {
  %c7 = arith.constant 7 : index
  %c16 = arith.constant 16 : index
  %c100 = arith.constant 100 : index
  // expected-remark @below {{is merged}}
  tile.loop parallel "rows" %i in %c7 {
    %start = arith.muli %i, %c16 : index
    %left = arith.subi %c100, %start : index
    %size = arith.minsi %c16, %left : index
    %lhs = tile.view %a[%start, 0] [%size, 8] : !t -> <?x8xf32>
    %to = tile.view %out[%start, 0] [%size, 8] : !t -> <?x8xf32>
    tile.statement {
      %c = tile.matmul %lhs, %b : <?x8xf32>, !b -> <?x8xf32>
      tile.move %c to %to : <?x8xf32> to <?x8xf32>
    }
  }
  return
}
