// RUN: fractile-opt %s --tile-normalise 2>/dev/null | FileCheck %s

// CHECK-LABEL: @a_claimed_proof_is_dropped
// CHECK: tile.loop %i
func.func @a_claimed_proof_is_dropped() {
  %n = arith.constant 4 : index
  tile.loop parallel %i in %n {}
  return
}


// CHECK-LABEL: @each_size_comes_first
// CHECK-NEXT: tile.dim %arg0, 0
// CHECK-NEXT: tile.dim %arg0, 1
// CHECK-NOT: tile.dim
func.func @each_size_comes_first(%x: !tile.tile<?x?xf32>) {
  %c4 = arith.constant 4 : index
  tile.loop %i in %c4 {
    %n = tile.dim %x, 1 : <?x?xf32>
  }
  return
}
