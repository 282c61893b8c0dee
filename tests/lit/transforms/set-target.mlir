// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64 --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: module attributes {tile.target = "cpu:x86-64"}
func.func @named() { return }

// -----

func.func @ops_of_another_target() {
  %c1 = arith.constant 1 : index
  // expected-error @+1 {{needs a cube target, not 'cpu:x86-64'}}
  cube.phase cube on %c1 {
  ^bb0(%core: index):
  }
  return
}

// -----

module attributes {tile.tiling = {m_l0 = 16}} {
  // expected-error @+1 {{a tiling for the CPU has no field 'm_l0'}}
  func.func @fields_of_another_target() { return }
}
