// RUN: fractile-opt %s --split-input-file --verify-diagnostics

// A region fails to parse after it defined a value that an earlier op uses.

func.func @phase(%n: index) {
  %a = arith.addi %late, %late : index
  cube.phase vector on %n {
    %late = arith.addi %n, %n : index
  ^next:
    // expected-error @below {{expected operation name}}
    %b = 1
  }
  return
}

// -----

func.func @map(%n: index) {
  %a = arith.addi %late, %late : index
  %b = tile.map() -> <f32> {
    %late = arith.addi %n, %n : index
  ^next:
    // expected-error @below {{expected operation name}}
    %b = 1
  }
  return
}

// -----

func.func @parallel(%n: index) {
  %a = arith.addi %late, %late : index
  cpu.parallel %n x %n cost [1, 0, 0] {
    %late = arith.addi %n, %n : index
  ^next:
    // expected-error @below {{expected operation name}}
    %b = 1
  }
  return
}
