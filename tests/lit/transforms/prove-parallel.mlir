// RUN: fractile-opt %s --tile-prove-parallel --verify-diagnostics | FileCheck %s

!t = !tile.tile<100x8xf32>
!b = !tile.tile<8x8xf32>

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
    tile.statement {
      tile.move %b to %to : !b to !b
    }
  }
  // expected-remark @below {{stays serial: it writes argument 1}}
  tile.loop "overlaps" %i in %c7 {
    %start = arith.muli %i, %c7 : index
    %to = tile.view %out[%start, 0] [8, 8] : !t -> !b
    tile.statement {
      tile.move %b to %to : !b to !b
    }
  }
  return
}
