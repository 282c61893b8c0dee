// RUN: fractile-opt %s --tile-verify-kernel --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @a_kernel_is_left_alone
// CHECK: tile.loop parallel %i
func.func @a_kernel_is_left_alone() {
  %n = arith.constant 4 : index
  tile.loop parallel %i in %n {}
  return
}

// -----

// expected-error @+1 {{a kernel is one func.func}}
module {}

// -----

// expected-error @+1 {{arguments are tiles, not 'f32'}}
func.func @f(%x: f32) { return }

// -----

func.func @f(%x: !tile.tile<4xf32>) {
  // expected-error @+1 {{cannot appear here in a kernel}}
  %v = tile.view padded %x[0] [9] : <4xf32> -> <9xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4xf32>, %y: !tile.tile<4xf32>) {
  %v = tile.view %x[0] [4] by (d0) -> (0) : <4xf32> -> <4xf32>
  // expected-error @+1 {{cannot write through a broadcast}}
  tile.move %y to %v : <4xf32> to <4xf32>
  return
}

// -----

func.func @f() {
  %big = arith.constant 4000000000 : index
  // expected-error @+1 {{this index may overflow}}
  %square = arith.muli %big, %big : index
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{reaches outside axis 1 of its source, which has size 5}}
  %v = tile.view %x[0, 3] [4, 3] : <4x5xf32> -> <4x3xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  %r = tile.reshape %x : <4x5xf32> -> <4x5xf32>
  // expected-error @+1 {{cannot write to a reshape}}
  tile.move %x to %r : <4x5xf32> to <4x5xf32>
  return
}

// -----

// expected-error @+1 {{needs one tile.dim; run tile-normalise first}}
func.func @f(%x: !tile.tile<?xf32>) { return }

// -----

func.func @f(%x: !tile.tile<4xf32>) {
  // expected-error @+1 {{cannot appear here in a kernel}}
  tile.statement {
    tile.move %x to %x : <4xf32> to <4xf32>
  }
  return
}

// -----

func.func @f(%x: !tile.tile<4xf32>) {
  %c1 = arith.constant 1 : index
  cube.phase vector on %c1 {
  ^bb0(%core: index):
    // expected-error @+1 {{cannot appear here in a kernel}}
    tile.move %x to %x : <4xf32> to <4xf32>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  %all = tile.iota : <?xi64>
  %v = tile.view %all[0] [1, 4] by (i, j) -> (j) : <?xi64> -> <1x4xi64>
  cube.phase vector on %c1 {
  ^bb0(%core: index):
    %ub = cube.alloc at 0 : <1x4xi64, ub>
    // expected-error @+1 {{an iota is not in GM; use cube.iota}}
    cube.copy %v to %ub : !tile.tile<1x4xi64> to !cube.buffer<1x4xi64, ub>
  }
  return
}
