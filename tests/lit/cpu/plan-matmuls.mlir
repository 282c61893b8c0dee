// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v4 --cpu-plan-matmuls \
// RUN:   --split-input-file 2>/dev/null | FileCheck %s
// RUN: not fractile-opt %s --tile-set-target=target=gpu --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TARGET
// RUN: not fractile-opt %s --cpu-tile-matmuls --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNPLANNED
// RUN: not fractile-opt %s --cpu-lower-moves --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNTILED

// TARGET: unknown target 'gpu'
// UNPLANNED: has no plan; run cpu-plan-matmuls first
// UNTILED: still has a matmul or a reduction; run cpu-tile-matmuls

// CHECK-LABEL: @small_operands_are_not_packed
// CHECK: scheme = outer, {{.*}} lhs = in_place, rhs = in_place, prefetch = false
func.func @small_operands_are_not_packed(%a: !tile.tile<64x64xf32>, %out: !tile.tile<64x64xf32>) {
  tile.statement {
    %c = tile.matmul %a, %a : <64x64xf32>, <64x64xf32> -> <64x64xf32>
    tile.move %c to %out : <64x64xf32> to <64x64xf32>
  }
  return
}

// -----

// CHECK-LABEL: @one_column_takes_dot_products
// CHECK: scheme = dot, {{.*}} rhs = in_place
func.func @one_column_takes_dot_products(%a: !tile.tile<512x512xf16>,
    %b: !tile.tile<512x1xf16>, %out: !tile.tile<512x1xf32>) {
  tile.statement {
    %c = tile.matmul %a, %b : <512x512xf16>, <512x1xf16> -> <512x1xf32>
    tile.move %c to %out : <512x1xf32> to <512x1xf32>
  }
  return
}

// -----

!t = !tile.tile<64x64xf32>
#columns = #tile.layout<1, 64>

// CHECK-LABEL: @column_major_is_computed_transposed
// CHECK: tile.view %arg1[0, 0] [64, 64] by (d0, d1) -> (d1, d0)
// CHECK: lhs = in_place, rhs = in_place
func.func @column_major_is_computed_transposed(%a: !t {tile.layout = #columns},
                                               %out: !t {tile.layout = #columns}) {
  tile.statement {
    %c = tile.matmul %a, %a : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}

// -----

// Rows 8 KiB apart would all fall in one set of L1.
// CHECK-LABEL: @crowded_rows_are_packed
// CHECK-NOT: lhs = in_place, rhs = in_place
// CHECK: per_block
func.func @crowded_rows_are_packed(%a: !tile.tile<48x2048xf32>,
    %b: !tile.tile<2048x2048xf32>, %out: !tile.tile<48x2048xf32>) {
  tile.statement {
    %c = tile.matmul %a, %b : <48x2048xf32>, <2048x2048xf32> -> <48x2048xf32>
    tile.move %c to %out : <48x2048xf32> to <48x2048xf32>
  }
  return
}
