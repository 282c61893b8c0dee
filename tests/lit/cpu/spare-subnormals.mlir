// RUN: fractile-opt %s --cpu-spare-subnormals | FileCheck %s

!t = !tile.tile<8xf32>

// CHECK-LABEL: @absorbed
// CHECK: exp {{.*}}flushes
func.func @absorbed(%a: !t, %out: !t) {
  %e = tile.map(%a : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %y = tile.apply exp %x : (f32) -> f32
    tile.yield %y : f32
  }
  %d = tile.map(%e : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %number = arith.constant 1.0 : f32
    %y = tile.apply add %number, %x : (f32, f32) -> f32
    tile.yield %y : f32
  }
  tile.move %d to %out : !t to !t
  return
}

// CHECK-LABEL: @seen
// CHECK-NOT: flushes
func.func @seen(%a: !t, %out: !t) {
  %e = tile.map(%a : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %y = tile.apply exp %x : (f32) -> f32
    tile.yield %y : f32
  }
  %d = tile.map(%e : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %number = arith.constant 1.0e-38 : f32
    %y = tile.apply add %number, %x : (f32, f32) -> f32
    tile.yield %y : f32
  }
  tile.move %d to %out : !t to !t
  return
}

// CHECK-LABEL: @asked_for
// CHECK: exp {{.*}}flushes
func.func @asked_for(%a: !t, %out: !t) {
  %e = tile.map(%a : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %y = tile.apply exp %x {flushes} : (f32) -> f32
    tile.yield %y : f32
  }
  %d = tile.map(%e : !t) -> <8xf32> {
  ^bb0(%x: f32):
    %number = arith.constant 1.0e-38 : f32
    %y = tile.apply add %number, %x : (f32, f32) -> f32
    tile.yield %y : f32
  }
  tile.move %d to %out : !t to !t
  return
}
