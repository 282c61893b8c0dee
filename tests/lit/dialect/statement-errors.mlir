// RUN: fractile-opt %s --split-input-file --verify-diagnostics

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{needs a body that ends in a move}}
  tile.statement {
    %c = tile.matmul %x, %x : !t, !t -> !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{holds only its move, and what is computed for that}}
  tile.statement {
    %c = tile.matmul %x, %x : !t, !t -> !t
    tile.move %x to %y : !t to !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{holds only its move}}
  tile.statement {
    tile.move %x to %y : !t to !t
    tile.move %x to %y : !t to !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{cannot write to a tile that it computes}}
  tile.statement {
    %c = tile.matmul %x, %x : !t, !t -> !t
    tile.move %x to %c : !t to !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{at most one op that is not elementwise}}
  tile.statement {
    %c = tile.matmul %x, %x : !t, !t -> !t
    %d = tile.matmul %c, %c : !t, !t -> !t
    tile.move %d to %y : !t to !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  // expected-error @+1 {{must store the result of 'tile.reduce' as it is}}
  tile.statement {
    %s = tile.reduce add %x along [1] : !t -> <4x1xf32>
    tile.move %s to %column : <4x1xf32> to <4x1xf16>
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %y: !t, %column: !tile.tile<4x1xf16>) {
  %c = tile.matmul %x, %x : !t, !t -> !t
  // expected-error @+1 {{reads a tile that is computed outside it}}
  tile.statement {
    tile.move %c to %y : !t to !t
  }
  return
}

// -----

!t = !tile.tile<4x4xf32>

func.func @f(%x: !t, %column: !tile.tile<4x1xf32>) {
  // expected-error @+1 {{cannot add a reduction}}
  tile.statement adds {
    %sums = tile.reduce add %x along [1] : !t -> <4x1xf32>
    tile.move %sums to %column : <4x1xf32> to <4x1xf32>
  }
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{ends only a map or a loop}}
  tile.yield
}
