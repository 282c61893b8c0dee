// RUN: fractile-opt %s --cpu-distribute 2>/dev/null | FileCheck %s

!large = !tile.tile<4096x1024xf32>
!small = !tile.tile<4x4xf32>

// CHECK-LABEL: @worth_threads
// CHECK: cpu.parallel %c256 x %c1
// CHECK: tile.statement
func.func @worth_threads(%x: !large, %y: !large) {
  tile.statement {
    tile.move %x to %y : !large to !large
  }
  return
}

// CHECK-LABEL: @not_worth_them
// CHECK-NOT: cpu.parallel
func.func @not_worth_them(%x: !small, %y: !small) {
  tile.statement {
    tile.move %x to %y : !small to !small
  }
  return
}
