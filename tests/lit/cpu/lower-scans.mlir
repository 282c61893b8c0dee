// RUN: fractile-opt %s --tile-set-target=target=cpu:x86-64-v3 --cpu-lower-scans 2>&1 | FileCheck %s

// CHECK-LABEL: func.func
// CHECK-NOT: tile.scan
// CHECK: vector.shuffle {{.*}} vector<8xf32>
func.func @a_row_is_scanned_in_registers(%arg0: !tile.tile<32xf32>) {
  %0 = tile.alloc result 0 : <32xf32>
  tile.statement {
    %1 = tile.scan add %arg0 along 0 : <32xf32> -> <32xf32>
    tile.move %1 to %0 : <32xf32> to <32xf32>
  }
  return
}
