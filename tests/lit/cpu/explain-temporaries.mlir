// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-explain-temporaries 2>&1 | FileCheck %s

// CHECK: remark: a temporary of 8 x 8 is stored, in 256 bytes
func.func @a_product_between_two_is_stored(%arg0: !tile.tile<8x8xf32>) {
  %0 = tile.alloc : <8x8xf32>
  tile.statement {
    %2 = tile.matmul %arg0, %arg0 : <8x8xf32>, <8x8xf32> -> <8x8xf32>
    tile.move %2 to %0 : <8x8xf32> to <8x8xf32>
  }
  %1 = tile.alloc result 0 : <8x8xf32>
  tile.statement {
    %2 = tile.matmul %0, %arg0 : <8x8xf32>, <8x8xf32> -> <8x8xf32>
    tile.move %2 to %1 : <8x8xf32> to <8x8xf32>
  }
  return
}
