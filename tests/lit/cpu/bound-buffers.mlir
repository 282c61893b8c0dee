// RUN: fractile-opt %s --cpu-bound-buffers 2>/dev/null | FileCheck %s

// CHECK: %[[ROOM:.*]] = tile.alloc : <64xf32>
// CHECK: tile.view %[[ROOM]][0] [%{{.*}}] : <64xf32> -> <?xf32>
// CHECK: tile.alloc [%{{.*}}] : <?xi32>
func.func @only_with_a_bound(%x: !tile.tile<?xf32>) {
  %n = tile.dim %x, 0 : <?xf32>
  %c64 = arith.constant 64 : index
  %size = arith.minsi %c64, %n : index
  %small = tile.alloc [%size] : <?xf32>
  %any = tile.alloc [%n] : <?xi32>
  return
}
