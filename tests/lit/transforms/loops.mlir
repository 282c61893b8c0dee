// RUN: fractile-opt %s --tile-prove-parallel --tile-merge-loops --tile-peel-batches \
// RUN:   --tile-simplify --verify-diagnostics | FileCheck %s

!t = !tile.tile<100x8xf32>
!b = !tile.tile<8x8xf32>

// CHECK-LABEL: @ragged_pieces_merge
// CHECK-NEXT: %[[C:.*]] = tile.matmul %arg0, %arg1
// CHECK-NEXT: tile.move %[[C]] to %arg2
func.func @ragged_pieces_merge(%a: !t, %b: !b, %out: !t) {
  %c7 = arith.constant 7 : index
  %c16 = arith.constant 16 : index
  %c100 = arith.constant 100 : index
  // expected-remark @below {{loop 'rows' is parallel}}
  // expected-remark @below {{is merged}}
  tile.loop "rows" %i in %c7 {
    %start = arith.muli %i, %c16 : index
    %left = arith.subi %c100, %start : index
    %size = arith.minsi %c16, %left : index
    %lhs = tile.view %a[%start, 0] [%size, 8] : !t -> <?x8xf32>
    %to = tile.view %out[%start, 0] [%size, 8] : !t -> <?x8xf32>
    %c = tile.matmul %lhs, %b : <?x8xf32>, !b -> <?x8xf32>
    tile.move %c to %to : <?x8xf32> to <?x8xf32>
  }
  return
}

// CHECK-LABEL: @gaps_and_overlaps
// CHECK: tile.loop parallel "gaps"
// CHECK: tile.loop "overlaps"
func.func @gaps_and_overlaps(%b: !b, %out: !t) {
  %c7 = arith.constant 7 : index
  %c9 = arith.constant 9 : index
  // expected-remark @below {{is parallel}}
  tile.loop "gaps" %i in %c7 {
    %start = arith.muli %i, %c9 : index
    %to = tile.view %out[%start, 0] [8, 8] : !t -> !b
    tile.move %b to %to : !b to !b
  }
  // expected-remark @below {{stays serial: it writes argument 1}}
  tile.loop "overlaps" %i in %c7 {
    %start = arith.muli %i, %c7 : index
    %to = tile.view %out[%start, 0] [8, 8] : !t -> !b
    tile.move %b to %to : !b to !b
  }
  return
}

// CHECK-LABEL: @batches_become_loops
// CHECK: tile.loop parallel "batch" %i in %c3
// CHECK: tile.matmul {{.*}} : <8x8xf32>, <8x8xf32> -> <8x8xf32>
func.func @batches_become_loops(%a: !tile.tile<3x8x8xf32>, %out: !tile.tile<3x8x8xf32>) {
  %c = tile.matmul %a, %a : <3x8x8xf32>, <3x8x8xf32> -> <3x8x8xf32>
  tile.move %c to %out : <3x8x8xf32> to <3x8x8xf32>
  return
}
