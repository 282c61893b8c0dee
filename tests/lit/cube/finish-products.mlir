// RUN: fractile-opt %s --cube-finish-products 2>/dev/null | FileCheck %s

!t = !tile.tile<64x64xf16>

// CHECK: tile.move {{.*}} to %[[PRODUCT:[0-9]+]]
// CHECK: %[[HIDDEN:.*]] = tile.alloc
// CHECK: tile.map(%[[PRODUCT]]
// CHECK: tile.move {{.*}} to %[[HIDDEN]]
// CHECK: tile.matmul %[[HIDDEN]]
func.func @kernel(%a: !t, %out: !t) {
  %t = tile.alloc : !t
  tile.statement {
    %c = tile.matmul %a, %a : !t, !t -> !t
    tile.move %c to %t : !t to !t
  }
  tile.statement {
    %h = tile.map(%t : !t) -> <64x64xf16> {
    ^bb0(%x: f16):
      %y = tile.apply neg %x : (f16) -> f16
      tile.yield %y : f16
    }
    %c = tile.matmul %h, %a : !t, !t -> !t
    tile.move %c to %out : !t to !t
  }
  return
}
