// RUN: fractile-opt %s --lower-loops | FileCheck %s

// CHECK: scf.if
// CHECK: scf.while (%{{.*}} = %c0, %[[P:.*]] = %arg0)
// CHECK: llvm.store %arg2, %[[P]]
// CHECK: llvm.getelementptr %[[P]][%c256_i64]
func.func @steps_its_pointer(%base: !llvm.ptr, %n: index, %x: f32) {
  %c256 = arith.constant 256 : index
  tile.loop %i in %n {
    %bytes = arith.muli %i, %c256 : index
    %offset = arith.index_cast %bytes : index to i64
    %p = llvm.getelementptr %base[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    llvm.store %x, %p : f32, !llvm.ptr
  }
  return
}
