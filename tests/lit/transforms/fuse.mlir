// RUN: fractile-opt %s --tile-fuse --verify-diagnostics | FileCheck %s

!t = !tile.tile<4x4xf32>

// CHECK-LABEL: @waits_for_its_move
// CHECK-NEXT: tile.statement {
// CHECK-NEXT:   tile.move %arg0 to %arg2
// CHECK-NEXT: }
// CHECK-NEXT: tile.statement {
// CHECK-NEXT:   tile.matmul
// CHECK-NEXT:   tile.move
func.func @waits_for_its_move(%a: !t, %out: !t, %other: !t) {
  %c = tile.matmul %a, %a : !t, !t -> !t
  tile.move %a to %other : !t to !t
  tile.move %c to %out : !t to !t
  return
}

// CHECK-LABEL: @cannot_wait_past_a_write
// CHECK-NEXT: %[[T:.*]] = tile.alloc
// CHECK-NEXT: tile.statement {
// CHECK-NEXT:   %[[C:.*]] = tile.matmul
// CHECK-NEXT:   tile.move %[[C]] to %[[T]]
// CHECK-NEXT: }
// CHECK-NEXT: tile.statement {
// CHECK-NEXT:   tile.move %arg2 to %arg0
// CHECK-NEXT: }
// CHECK-NEXT: tile.statement {
// CHECK-NEXT:   tile.move %[[T]] to %arg1
func.func @cannot_wait_past_a_write(%a: !t, %out: !t, %other: !t) {
  %c = tile.matmul %a, %a : !t, !t -> !t
  tile.move %other to %a : !t to !t
  tile.move %c to %out : !t to !t
  return
}

// CHECK-LABEL: @overwrites_its_operand
// CHECK: %[[T:.*]] = tile.alloc
// CHECK: tile.move %[[T]] to %arg0
func.func @overwrites_its_operand(%a: !t) {
  %c = tile.matmul %a, %a : !t, !t -> !t
  // expected-remark @+1 {{goes through a temporary}}
  tile.move %c to %a : !t to !t
  return
}

// CHECK-LABEL: @disjoint_halves
// CHECK-NOT: tile.alloc
func.func @disjoint_halves(%a: !t) {
  %top = tile.view %a[0, 0] [2, 4] : !t -> <2x4xf32>
  %bottom = tile.view %a[2, 0] [2, 4] : !t -> <2x4xf32>
  tile.move %top to %bottom : <2x4xf32> to <2x4xf32>
  return
}
