// RUN: fractile-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{holds whole 16 x 16 fractals}}
    %t = cube.alloc : <16x24xf16, l0a>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{l0c cannot hold 'f16'}}
    %t = cube.alloc : <16x16xf16, l0c>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{a buffer has two axes}}
    %t = cube.alloc : <16x16xf16, gm>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{a multiple of 512}}
    %t = cube.alloc at 32 : <16x16xf16, l0a>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{a multiple of 32}}
    %t = cube.alloc at 16 : <16x16xf16, l1>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %a = cube.alloc at 0 : <16x16xf16, l0a>
    %c0 = arith.constant 0 : index
    // expected-error @below {{no path from l0a to l1}}
    cube.copy %a[%c0, %c0, %c1, %c1] to %l1 : !cube.buffer<16x16xf16, l0a> to !cube.buffer<16x16xf16, l1>
  }
  return
}

// -----

func.func @f(%x: !tile.tile<16x16xf16>) {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %c0 = arith.constant 0 : index
    // expected-error @below {{no path from l1 to gm}}
    cube.copy %l1[%c0, %c0, %c1, %c1] to %x : !cube.buffer<16x16xf16, l1> to !tile.tile<16x16xf16>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %a = cube.alloc at 0 : <16x16xf16, l0a>
    %c = cube.alloc at 0 : <16x16xf32, l0c>
    %c0 = arith.constant 0 : index
    // expected-error @below {{no path from l0c to l0a}}
    cube.fixpipe %c[%c0, %c0, %c1, %c1] to %a : !cube.buffer<16x16xf32, l0c> to !cube.buffer<16x16xf16, l0a>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %a = cube.alloc at 0 : <16x16xf16, l0a>
    // expected-error @below {{needs a window of four indices}}
    cube.copy %l1 to %a : !cube.buffer<16x16xf16, l1> to !cube.buffer<16x16xf16, l0a>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %wide = cube.alloc at 0 : <16x16xf32, l0b>
    %c0 = arith.constant 0 : index
    // expected-error @below {{cannot convert 'f16' to 'f32'}}
    cube.copy %l1[%c0, %c0, %c1, %c1] to %wide : !cube.buffer<16x16xf16, l1> to !cube.buffer<16x16xf32, l0b>
  }
  return
}

// -----

func.func @f(%x: !tile.tile<16x16xf16>) {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    // expected-error @below {{transposes only from l1}}
    cube.copy transpose %x to %l1 : !tile.tile<16x16xf16> to !cube.buffer<16x16xf16, l1>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %a = cube.alloc at 0 : <16x16xf16, l0a>
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    // expected-error @below {{must start at a whole 16 x 16 fractal}}
    cube.copy %l1[%c0, %c8, %c1, %c1] to %a : !cube.buffer<16x16xf16, l1> to !cube.buffer<16x16xf16, l0a>
  }
  return
}

// -----

func.func @f(%x: !tile.tile<16x16xf16>) {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %c = cube.alloc at 0 : <16x16xf32, l0c>
    %c0 = arith.constant 0 : index
    // expected-error @below {{adds only to the sums' own type in GM}}
    cube.fixpipe add %c[%c0, %c0, %c1, %c1] to %x : !cube.buffer<16x16xf32, l0c> to !tile.tile<16x16xf16>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %b = cube.alloc at 0 : <16x16xf16, l0b>
    %c = cube.alloc at 0 : <16x16xf32, l0c>
    %c0 = arith.constant 0 : index
    %no = arith.constant false
    // expected-error @below {{multiplies l0a by l0b into l0c}}
    cube.mmad %l1, %b into %c[%c0, %c0] sizes [%c1, %c1, %c1] if %no : !cube.buffer<16x16xf16, l1>, !cube.buffer<16x16xf16, l0b> into !cube.buffer<16x16xf32, l0c>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %a = cube.alloc at 0 : <16x16xf16, l0a>
    %c = cube.alloc at 0 : <16x16xf32, l0c>
    %wide = cube.alloc at 0 : <16x16xf32, l0b>
    %c0 = arith.constant 0 : index
    %no = arith.constant false
    // expected-error @below {{operands of one type}}
    cube.mmad %a, %wide into %c[%c0, %c0] sizes [%c1, %c1, %c1] if %no : !cube.buffer<16x16xf16, l0a>, !cube.buffer<16x16xf32, l0b> into !cube.buffer<16x16xf32, l0c>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %ub = cube.alloc at 0 : <16x16xf16, ub>
    // expected-error @below {{a value of its element type}}
    cube.fill %ub[%c1, %c1] : !cube.buffer<16x16xf16, ub> with 1.0 : f32
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{within one, use cube.barrier}}
    cube.set_flag m -> m, 0
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{maximum value is 7}}
    cube.set_flag m -> fix, 8
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{cannot be in another phase}}
    cube.phase cube on %c1 { ^bb0(%inner: index): }
  }
  return
}

// -----

// expected-error @below {{it is in a cube.phase}}
cube.barrier m

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    // expected-error @+1 {{gives i64}}
    cube.iota %ub[%n, %n] from %n by [0, 1] : <1x8xf32, ub>
  }
  return
}

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    %bt = cube.alloc : <1x8xf32, bt>
    // expected-error @+1 {{works within ub}}
    cube.apply exp %ub into %bt[%n, %n] : !cube.buffer<1x8xf32, ub> into <1x8xf32, bt>
  }
  return
}

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    // expected-error @+1 {{has no function cosh}}
    cube.apply cosh %ub into %ub[%n, %n] : !cube.buffer<1x8xf32, ub> into <1x8xf32, ub>
  }
  return
}

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    // expected-error @+1 {{takes add, mul, min or max}}
    cube.reduce sub %ub[%n, %n] along 1 into %ub : <1x8xf32, ub> into <1x8xf32, ub>
  }
  return
}

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    %bt = cube.alloc : <1x8xf32, bt>
    %c = cube.alloc : <16x16xf32, l0c>
    // expected-error @+1 {{takes its scales from fb}}
    cube.fixpipe %c[%n, %n, %n, %n] to %ub : <16x16xf32, l0c> to !cube.buffer<1x8xf32, ub> scale %bt : !cube.buffer<1x8xf32, bt>
  }
  return
}

// -----

func.func @f(%n: index, %yes: i1) {
  cube.phase vector on %n {
  ^bb0(%core: index):
    %ub = cube.alloc : <1x8xf32, ub>
    %a = cube.alloc : <16x16xf16, l0a>
    %b = cube.alloc : <16x16xf16, l0b>
    %c = cube.alloc : <16x16xf32, l0c>
    // expected-error @+1 {{takes its bias from bt}}
    cube.mmad %a, %b into %c[%n, %n] sizes [%n, %n, %n] if %yes : <16x16xf16, l0a>, <16x16xf16, l0b> into <16x16xf32, l0c> bias %ub : !cube.buffer<1x8xf32, ub>
  }
  return
}

// -----

func.func @f(%n: index, %x: !tile.tile<16x32xi8>) {
  cube.phase cube on %n {
  ^bb0(%core: index):
    %c = cube.alloc : <16x16xf32, l0c>
    // expected-error @+1 {{gives floats, or from i32 also i8 and unscaled i32}}
    cube.fixpipe %c[%n, %n, %n, %n] to %x : <16x16xf32, l0c> to !tile.tile<16x32xi8>
  }
  return
}

// -----

func.func @f(%n: index, %x: !tile.tile<16x16xf16>) {
  cube.phase cube on %n {
  ^bb0(%core: index):
    %c = cube.alloc : <16x16xi32, l0c>
    %fb = cube.alloc : <1x16xf32, fb>
    // expected-error @+1 {{has an offset only for i8}}
    cube.fixpipe %c[%n, %n, %n, %n] to %x : <16x16xi32, l0c> to !tile.tile<16x16xf16> offset %fb : !cube.buffer<1x16xf32, fb>
  }
  return
}
