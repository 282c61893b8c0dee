// RUN: fractile-opt %s | fractile-opt | FileCheck %s
// RUN: fractile-opt %s --mlir-print-op-generic | fractile-opt | FileCheck %s

// CHECK-LABEL: @kernel
// CHECK-SAME: !tile.tile<69x99xf16> {tile.layout = #tile.layout<(256, 16 x 16), (?, 16 x 1)>}
func.func @kernel(%a: !tile.tile<69x99xf16> {tile.layout = #tile.layout<(256, 16 x 16), (?, 16 x 1)>},
                  %out: !tile.tile<69x69xf32>, %n: index, %ok: i1) {
  // CHECK: tile.loop parallel "rows" %row in %arg2 attributes {index_name = "row"} {
  tile.loop parallel "rows" %i in %n attributes {index_name = "row"} {
    // CHECK: tile.view %arg0[%row, 0] [%arg2, 99] : <69x99xf16> -> <?x99xf16>
    %rows = tile.view %a[%i, 0] [%n, 99] : <69x99xf16> -> <?x99xf16>
    // CHECK: tile.view %arg0[68, 0] [99, 69] by (d0, d1) -> (-d1, d0) :
    %t = tile.view %a[68, 0] [99, 69] by (d0, d1) -> (-d1, d0) : <69x99xf16> -> <99x69xf16>
    // CHECK: tile.matmul {{.*}} {cube_tiles = #tile.cube_tiles<m = [16, 32], k = [16, 16], n = [64, 64], split_k = true>} : <?x99xf16>, <99x69xf16> -> <?x69xf32>
    %c = tile.matmul %rows, %t {cube_tiles = #tile.cube_tiles<m = [16, 32], k = [16, 16], n = [64, 64], split_k = true>}
        : <?x99xf16>, <99x69xf16> -> <?x69xf32>
    // CHECK: tile.move {{.*}} to %arg1 : <?x69xf32> to <69x69xf32>
    tile.move %c to %out : <?x69xf32> to <69x69xf32>
  }
  // CHECK: tile.alloc [%arg2] : <?xui8>
  %local = tile.alloc [%n] : <?xui8>
  // CHECK: tile.map({{.*}} : !tile.tile<?xui8>) [%arg2] -> <?xui8> {
  %same = tile.map(%local : !tile.tile<?xui8>) [%n] -> <?xui8> {
  ^bb0(%x: i8):
    tile.yield %x : i8
  }
  // CHECK: tile.check shape %arg3, "{0} is odd"(%arg2)
  tile.check shape %ok, "{0} is odd"(%n)
  // CHECK: cpu.parallel %arg2 x %arg2 cost [9, 0, 1] {
  cpu.parallel %n x %n cost [9, 0, 1] {
  ^bb0(%top: index, %bottom: index, %left: index, %right: index):
    // CHECK: tile.alloc : <8x8xf32> in #tile.layout<16, 1>
    %p = tile.alloc : <8x8xf32> in #tile.layout<16, 1>
    // CHECK: cpu.tile.mma {{.*}} if %arg3 {plan = #cpu.plan<scheme = dot, rows = [4, 1], {{.*}} prefetch {{.*}} : !tile.tile<8x8xf32>
    cpu.tile.mma %p, %p into %p if %ok {plan = #cpu.plan<scheme = dot, rows = [4, 1], columns = [2],
        mc = 8, kc = 8, nc = 8, lhs = in_place, rhs = ahead, prefetch = true>}
        : <8x8xf32>, <8x8xf32> into <8x8xf32> prefetch %p : !tile.tile<8x8xf32>
  }
  return
}
