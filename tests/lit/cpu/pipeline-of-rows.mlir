// RUN: fractile-opt %s --fractile-tiled=target=cpu:x86-64-v3 --split-input-file 2>/dev/null \
// RUN:   | FileCheck %s

!t = !tile.tile<1001x1024xf32>

// CHECK-LABEL: @a_chain_runs_on_a_few_rows
// CHECK: tile.loop parallel "rows"
// CHECK: tile.alloc {{.*}}<2x1xf32>
// CHECK: tile.reduce max
// CHECK: tile.move {{.*}} prefetch
func.func @a_chain_runs_on_a_few_rows(%x: !t, %out: !t) {
  %top = tile.reduce max %x along [1] : !t -> <1001x1xf32>
  %wide = tile.view %top[0, 0] [1001, 1024] by (i, j) -> (i, 0) : <1001x1xf32> -> !t
  %y = tile.map(%x, %wide : !t, !t) -> !t {
  ^bb0(%a: f32, %b: f32):
    %e = tile.apply sub %a, %b : (f32, f32) -> f32
    tile.yield %e : f32
  }
  tile.move %y to %out : !t to !t
  return
}

// -----

// CHECK-LABEL: @each_class_of_rows_has_its_plan
// CHECK-DAG: rows = [1], columns
// CHECK-DAG: rows = [4, 3, 2, 1], columns
// CHECK-DAG: rhs = per_block
func.func @each_class_of_rows_has_its_plan(
    %a: !tile.tile<?x512xf32>, %b: !tile.tile<512x512xf32>, %out: !tile.tile<?x512xf32>) {
  %c = tile.matmul %a, %b : <?x512xf32>, <512x512xf32> -> <?x512xf32>
  tile.move %c to %out : <?x512xf32> to <?x512xf32>
  return
}
