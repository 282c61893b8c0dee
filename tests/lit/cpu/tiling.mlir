// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-plan-matmuls \
// RUN:   2>/dev/null | FileCheck %s
// RUN: not fractile-opt %s --tile-set-target=target=cube 2>&1 | FileCheck %s --check-prefix=CUBE

// CUBE: error: {{.*}}'kc'

// A field holds for every matmul, unless one has its own.
// CHECK: tile.matmul {{.*}} kc = 32,
// CHECK: tile.matmul {{.*}} kc = 64,
module attributes {tile.tiling = {kc = 32, op1_kc = 64}} {
func.func @two(%a: !tile.tile<256x256xf32>, %x: !tile.tile<256x256xf32>, %y: !tile.tile<256x256xf32>) {
  tile.statement {
    %0 = tile.matmul %a, %a : <256x256xf32>, <256x256xf32> -> <256x256xf32>
    tile.move %0 to %x : <256x256xf32> to <256x256xf32>
  }
  tile.statement {
    %1 = tile.matmul %a, %x : <256x256xf32>, <256x256xf32> -> <256x256xf32>
    tile.move %1 to %y : <256x256xf32> to <256x256xf32>
  }
  return
}
}
