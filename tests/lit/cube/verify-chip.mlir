// RUN: fractile-opt %s --tile-set-target=target=cube:910b --cube-verify-chip \
// RUN:   --split-input-file --verify-diagnostics

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %c = cube.alloc at 0 : <16x16xf32, l0c>
    %ub = cube.alloc at 0 : <16x16xf16, ub>
    %c0 = arith.constant 0 : index
    // expected-error @below {{goes from L0C to UB, and the 910b has no such path}}
    cube.fixpipe %c[%c0, %c0, %c1, %c1] to %ub : !cube.buffer<16x16xf32, l0c> to !cube.buffer<16x16xf16, ub>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    %l1 = cube.alloc at 0 : <16x16xf16, l1>
    %ub = cube.alloc at 0 : <16x16xf16, ub>
    %c0 = arith.constant 0 : index
    // expected-error @below {{goes from UB to L1}}
    cube.copy %ub[%c0, %c0, %c1, %c1] to %l1 : !cube.buffer<16x16xf16, ub> to !cube.buffer<16x16xf16, l1>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase vector on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{is in L1, which a vector core of the 910b lacks}}
    %t = cube.alloc at 0 : <16x16xf16, l1>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-error @below {{needs an address}}
    %t = cube.alloc : <16x16xf16, l1>
  }
  return
}

// -----

func.func @f() {
  %c1 = arith.constant 1 : index
  cube.phase cube on %c1 {
  ^bb0(%core: index):
    // expected-note @below {{Use smaller tiles}}
    // expected-error @below {{L0A needs 66048 bytes and has 65536}}
    %t = cube.alloc at 65024 slots 2 : <16x16xf16, l0a>
  }
  return
}
