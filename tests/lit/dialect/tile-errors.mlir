// RUN: fractile-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a tile cannot hold 'f80'}}
func.func private @f(!tile.tile<4xf80>)

// -----

// expected-error @+1 {{at most 16 axes}}
func.func private @f(!tile.tile<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>)

// -----

// expected-error @+1 {{at most 2^56 elements}}
func.func private @f(!tile.tile<4000000000x4000000000xf32>)

// -----

// expected-error @+1 {{the layout has 1 axes and the tile has 2}}
func.func private @f(!tile.tile<4x4xf32> {tile.layout = #tile.layout<1>})

// -----

// expected-error @+1 {{a block holds at least one element}}
func.func private @f(!tile.tile<4xf32> {tile.layout = #tile.layout<(1, 0 x 1)>})

// -----

// expected-error @+1 {{spans more than the address space}}
func.func private @f(!tile.tile<4xf32> {tile.layout = #tile.layout<4000000000000000000>})

// -----

// expected-error @+1 {{must be a #tile.layout on a tile}}
func.func private @f(index {tile.layout = #tile.layout<1>})

// -----

// expected-error @+1 {{tile.name must be a string}}
func.func private @f(!tile.tile<4xf32> {tile.name = 1})

// -----

// expected-error @+1 {{unknown attribute}}
func.func private @f(!tile.tile<4xf32> {tile.colour})

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{must give its sizes}}
  %v = tile.view %x[0, 0] [4, 3] : <4x5xf32> -> <4x4xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{needs a map from its 1 axes to the source's 2}}
  %v = tile.view %x[0, 0] [4] : <4x5xf32> -> <4xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{an axis that no other result uses}}
  %v = tile.view %x[0, 0] [4] by (d0) -> (d0, d0) : <4x5xf32> -> <4xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{has a step beyond}}
  %v = tile.view %x[0, 0] [1] by (d0) -> (d0 * 4000000000000000000, 0) : <4x5xf32> -> <1xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{contracts 5 columns with 4 rows}}
  %c = tile.matmul %x, %x : <4x5xf32>, <4x5xf32> -> <4x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{of one rank, 2 or more}}
  %c = tile.matmul %x, %x : <4x5xf32>, <4x5xf32> -> <4xf32>
  return
}

// -----

func.func @f(%n: !tile.tile<4x5xi32>) {
  // expected-error @+1 {{takes floats to a float, or 8-bit integers to i32}}
  %c = tile.matmul %n, %n : <4x5xi32>, <4x5xi32> -> <4x5xi32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{differ on axis 0}}
  %c = tile.matmul %d, %x : <7x?xf32>, <4x5xf32> -> <4x5xf32>
  return
}

// -----

func.func @f(%d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{needs '?' on axis 1}}
  %c = tile.matmul %d, %d : <7x?xf32>, <7x?xf32> -> <7x7xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{two positive sizes}}
  %c = tile.matmul %d, %x {cube_tiles = #tile.cube_tiles<m = [0, 1], k = [1, 1], n = [1, 1], split_k = false>} : <7x?xf32>, <4x5xf32> -> <7x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{must each be falling sizes}}
  %c = tile.matmul %d, %x {plan = #cpu.plan<scheme = dot, rows = [1, 2], columns = [1], mc = 1, kc = 1, nc = 1, lhs = ahead, rhs = ahead, prefetch = false>} : <7x?xf32>, <4x5xf32> -> <7x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{hold whole register tiles}}
  %c = tile.matmul %d, %x {plan = #cpu.plan<scheme = dot, rows = [2], columns = [1], mc = 3, kc = 1, nc = 1, lhs = ahead, rhs = ahead, prefetch = false>} : <7x?xf32>, <4x5xf32> -> <7x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %d: !tile.tile<7x?xf32>) {
  // expected-error @+1 {{of one shape}}
  tile.move %d to %x : <7x?xf32> to <4x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>, %n: !tile.tile<4x5xi32>) {
  // expected-error @+1 {{between floats and integers}}
  tile.move %n to %x : <4x5xi32> to <4x5xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{one size for each '?'}}
  %t = tile.alloc : <?xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs static sizes and strides}}
  %t = tile.alloc : <4xf32> in #tile.layout<?>
  return
}

// -----

func.func @f(%x: !tile.tile<5xf32>) {
  // expected-error @+1 {{inputs of its result's shape}}
  %m = tile.map(%x : !tile.tile<5xf32>) -> <4xf32> { ^bb0(%e: f32): tile.yield %e : f32 }
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{takes one element of each input}}
  %m = tile.map(%x : !tile.tile<4x5xf32>) -> <4x5xf16> { ^bb0(%e: f16): tile.yield %e : f16 }
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{yields one element of its result}}
  %m = tile.map(%x : !tile.tile<4x5xf32>) -> <4x5xf16> { ^bb0(%e: f32): tile.yield %e : f32 }
  return
}

// -----

func.func @f(%i: index, %ok: i1) {
  // expected-error @+1 {{shows at most two values}}
  tile.check index %ok, "no"(%i, %i, %i)
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @+1 {{gives a value only in a map}}
  tile.loop %j in %i { tile.yield %j : index }
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @+1 {{needs a body with 4 index arguments}}
  cpu.parallel %i x %i cost [1, 1, 1] { ^bb0(%j: index): }
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{must keep the type and the number}}
  %r = tile.reshape %x : <4x5xf32> -> <21xf32>
  return
}

// -----

func.func @f(%a: f32) {
  // expected-error @+1 {{needs 2 operands for add}}
  %r = tile.apply add %a : (f32) -> f32
  return
}

// -----

func.func @f(%a: i32) {
  // expected-error @+1 {{cannot take these types for exp}}
  %r = tile.apply exp %a : (i32) -> i32
  return
}

// -----

func.func @f(%a: f32) {
  // expected-error @+1 {{cannot give 'i16' from bitcast}}
  %r = tile.apply bitcast %a : (f32) -> i16
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{takes add, mul, min or max}}
  %r = tile.reduce sub %x along [1] : <4x5xf32> -> <4x1xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{needs rising axes}}
  %r = tile.reduce add %x along [1, 0] : <4x5xf32> -> <1x1xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{with 1 on one axis or more}}
  %r = tile.reduce add %x along [1] : <4x5xf32> -> <4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{for views alone}}
  %r = tile.iota : <4xi64>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{needs a '?' axis of an argument}}
  %r = tile.dim %x, 0 : <4x5xf32>
  return
}

// -----

func.func @f(%x: !tile.tile<4x5xf32>) {
  // expected-error @+1 {{a tile without axes}}
  %r = tile.load %x : <4x5xf32> -> f32
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs each axis once}}
  %r = tile.alloc {storage = #tile.storage<order = [0, 0], blocks = [1, 1]>} : <4x5xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a block holds from 1}}
  %r = tile.alloc {storage = #tile.storage<order = [0], blocks = [0]>} : <4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a storage of its own rank}}
  %r = tile.alloc {storage = #tile.storage<order = [0], blocks = [1]>} : <4x5xf32>
  return
}

// -----

// expected-error @+1 {{tile.scalar must be on a tile without axes}}
func.func @f(%x: !tile.tile<4xf32> {tile.scalar}) { return }

// -----

func.func @unfold_groups(%x: !tile.tile<9xf32>) {
  // expected-error @+1 {{needs a group for each axis, and each digit in one}}
  %0 = tile.unfold %x[0] digits [3, 7] {groups = array<i64: 1>, along = array<i64: 0, 0>, steps = array<i64: 1, 1>} : <9xf32> -> <21xf32>
  return
}

// -----

func.func @unfold_axis(%x: !tile.tile<9xf32>) {
  // expected-error @+1 {{needs a step and an axis of the source for each digit}}
  %0 = tile.unfold %x[0] digits [3] {groups = array<i64: 1>, along = array<i64: 1>, steps = array<i64: 1>} : <9xf32> -> <3xf32>
  return
}
