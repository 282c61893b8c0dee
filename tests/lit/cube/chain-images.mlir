// RUN: fractile-opt %s --tile-set-target=target=cube --cube-bind-places \
// RUN:   --tile-resolve-reshapes --tile-bind-results --tile-fuse \
// RUN:   --tile-forward-temporaries --tile-simplify --cube-chain-images \
// RUN:   2>/dev/null | FileCheck %s

!windows = !tile.tile<144x1024xf16>

// Both convolutions are one task, with some rows of the image between them.
// CHECK: cube.task block
// CHECK: tile.alloc {cube.image, place = "L1"} : <{{[0-9]+}}x16xf16>
// CHECK: tile.matmul
// CHECK-NOT: cube.task
// CHECK: tile.matmul
func.func @kernel(%x: !tile.tile<16x32x32xf16>, %w: !tile.tile<16x144xf16>)
    -> !tile.tile<16x1024xf16> {
  %0 = tile.unfold %x[0, -1, -1] digits [16, 3, 3, 32, 32]
      {groups = array<i64: 3, 2>, along = array<i64: 0, 1, 2, 1, 2>,
       steps = array<i64: 1, 1, 1, 1, 1>} : <16x32x32xf16> -> !windows
  %1 = tile.matmul %w, %0 : <16x144xf16>, !windows -> <16x1024xf16>
  %2 = tile.reshape %1 : <16x1024xf16> -> <16x32x32xf16>
  tile.place %2 in "L1" : <16x32x32xf16>
  %3 = tile.unfold %2[0, -1, -1] digits [16, 3, 3, 32, 32]
      {groups = array<i64: 3, 2>, along = array<i64: 0, 1, 2, 1, 2>,
       steps = array<i64: 1, 1, 1, 1, 1>} : <16x32x32xf16> -> !windows
  %4 = tile.matmul %w, %3 : <16x144xf16>, !windows -> <16x1024xf16>
  return %4 : !tile.tile<16x1024xf16>
}
