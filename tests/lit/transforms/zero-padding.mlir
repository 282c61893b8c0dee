// RUN: fractile-opt %s --tile-zero-padding 2>/dev/null | FileCheck %s

#nz = #tile.layout<(256, 16 x 16), (1280, 16 x 1)>

// CHECK-LABEL: @padding
// CHECK-NOT: padded %arg0
// CHECK: tile.view padded %arg1[69, 0] [11, 112]
// CHECK: tile.view padded %arg1[0, 99] [69, 13]
func.func @padding(%x: !tile.tile<69x99xf16> {tile.layout = #nz},
                   %y: !tile.tile<69x99xf16> {tile.layout = #nz}) {
  tile.move %x to %y : <69x99xf16> to <69x99xf16>
  return
}
