// RUN: fractile-opt %s --split-input-file --fractile-prepare 2>/dev/null | FileCheck %s
// RUN: fractile-opt %s --split-input-file --fractile-layout 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=CPU
// RUN: fractile-opt %s --split-input-file --fractile-layout=target=cube 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=CUBE

// K is (y, x, c) for a channels-last image, and the reshaped product is not stored.

// CHECK-LABEL: @channels_last
// CHECK-NOT: tile.alloc
// CHECK: digits [3, 3, 32, 5, 7]
// CHECK-NOT: tile.alloc
// CPU-LABEL: @channels_last
// CPU: tile.unfold {{.*}} digits [5, 7, 3, 3, 32]
// CPU: cpu.tile.mma
// CUBE-LABEL: @channels_last
// CUBE: cube.unfold
// CUBE: cube.mmad
func.func @channels_last(
    %x: !tile.tile<32x5x7xf16> {tile.layout = #tile.layout<1, 224, 32>},
    %w: !tile.tile<4x288xf16>, %out: !tile.tile<4x5x7xf16>) {
  %windows = tile.unfold %x[0, -1, -1] digits [32, 3, 3, 5, 7]
      {groups = array<i64: 3, 2>, along = array<i64: 0, 1, 2, 1, 2>,
       steps = array<i64: 1, 1, 1, 1, 1>} : <32x5x7xf16> -> <288x35xf16>
  %y = tile.matmul %w, %windows : <4x288xf16>, <288x35xf16> -> <4x35xf16>
  %image = tile.reshape %y : <4x35xf16> -> <4x5x7xf16>
  tile.move %image to %out : <4x5x7xf16> to <4x5x7xf16>
  return
}

// -----

// CHECK-LABEL: @small_batch
// CHECK-NOT: tile.loop
// CHECK: tile.matmul {{.*}} -> <64x28xf32>
func.func @small_batch(%w: !tile.tile<64x8xf32>, %x: !tile.tile<4x8x7xf32>,
                       %out: !tile.tile<4x64x7xf32>) {
  %all = tile.view %w[0, 0] [4, 64, 8] by (d0, d1, d2) -> (d1, d2)
      : <64x8xf32> -> <4x64x8xf32>
  %y = tile.matmul %all, %x : <4x64x8xf32>, <4x8x7xf32> -> <4x64x7xf32>
  tile.move %y to %out : <4x64x7xf32> to <4x64x7xf32>
  return
}

// -----

// CPU-LABEL: @stencil
// CPU-NOT: tile.unfold
// CPU-DAG: tile.view %arg0[0] [98]
// CPU-DAG: tile.view %arg0[2] [98]
func.func @stencil(%x: !tile.tile<100xf32>, %out: !tile.tile<100xf32>) {
  %padded = tile.unfold %x[-1] digits [102]
      {groups = array<i64: 1>, along = array<i64: 0>, steps = array<i64: 1>}
      : <100xf32> -> <102xf32>
  %left = tile.view %padded[0] [100] : <102xf32> -> <100xf32>
  %right = tile.view %padded[2] [100] : <102xf32> -> <100xf32>
  %y = tile.map(%left, %right : !tile.tile<100xf32>, !tile.tile<100xf32>) -> <100xf32> {
  ^bb0(%a: f32, %b: f32):
    %sum = tile.apply add %a, %b : (f32, f32) -> f32
    tile.yield %sum : f32
  }
  tile.move %y to %out : <100xf32> to <100xf32>
  return
}
