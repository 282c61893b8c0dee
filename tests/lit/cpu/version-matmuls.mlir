// RUN: fractile-opt %s --cpu-version-matmuls 2>/dev/null | FileCheck %s

// CHECK: tile.matmul {{.*}} -> <1x512xf32>
// CHECK-COUNT-2: scf.if
func.func @each_class_of_rows(%a: !tile.tile<?x512xf32>, %b: !tile.tile<512x512xf32>,
                              %out: !tile.tile<?x512xf32>) {
  %m = tile.dim %a, 0 : <?x512xf32>
  %rows = tile.dim %out, 0 : <?x512xf32>
  tile.statement {
    %c = tile.matmul %a, %b : <?x512xf32>, <512x512xf32> -> <?x512xf32>
    tile.move %c to %out : <?x512xf32> to <?x512xf32>
  }
  return
}
