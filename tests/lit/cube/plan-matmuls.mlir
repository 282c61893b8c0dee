// RUN: not fractile-opt %s --cube-plan-matmuls --split-input-file 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=ERROR < %t

!t = !tile.tile<256x256xf16>

// CHECK: plan = #cube.plan<m = [48, 48], k = [32, 32], n = [32, 32], splits = 1
func.func @the_users_tiles(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {cube_tiles = #tile.cube_tiles<m = [48, 48], k = [32, 32], n = [32, 32], split_k = false>} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}

// -----

!t = !tile.tile<256x256xf16>

// ERROR: L0A needs 131072 bytes
// ERROR: m = [1024, 1024] fits
func.func @too_large(%a: !t, %b: !t, %out: !t) {
  tile.statement {
    %c = tile.matmul %a, %b {cube_tiles = #tile.cube_tiles<m = [2048, 2048], k = [32, 32], n = [32, 32], split_k = false>} : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
