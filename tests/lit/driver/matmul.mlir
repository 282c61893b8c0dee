// RUN: fractile-run %s --input=iota --input=2 --num-threads=2 | FileCheck %s

// CHECK:      out: float32 [2, 2]
// CHECK-NEXT: 6 6
// CHECK-NEXT: 24 24
// CHECK-NEXT: result0: float16 [3]
// CHECK-NEXT: 3 4 5

// RUN: rm -rf %t && mkdir %t
// RUN: %python -c "import numpy as np; np.save(r'%t/a.npy', np.eye(3, 2, dtype='>f2').T)"
// RUN: fractile-run %s --input=%t/a.npy --input=iota --output=%t/saved
// RUN: %python -c "import numpy as np; print(np.load(r'%t/saved/out.npy').tolist())" \
// RUN:   | FileCheck %s --check-prefix=SAVED
// SAVED{LITERAL}: [[0.0, 1.0], [2.0, 3.0]]

// RUN: not fractile-run %s --input=%t/saved/out.npy 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: holds '<f4' of shape (2, 2), but argument 'a' is float16 of shape (2, 3)
// RUN: not fractile-run %s --input=%s 2>&1 | FileCheck %s --check-prefix=FORMAT
// FORMAT: not a .npy file
// RUN: not fractile-run %s --input=1 --input=1 --input=1 --input=1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNT
// COUNT: the kernel takes 3 arguments

func.func @kernel(%a: !tile.tile<2x3xf16> {tile.name = "a", tile.layout = #tile.layout<?, 1>},
                  %b: !tile.tile<3x2xbf16> {tile.layout = #tile.layout<16, (256, 16 x 1)>},
                  %out: !tile.tile<2x2xf32> {tile.name = "out"}) -> !tile.tile<3xf16> {
  %c = tile.matmul %a, %b : <2x3xf16>, <3x2xbf16> -> <2x2xf32>
  tile.move %c to %out : <2x2xf32> to <2x2xf32>
  %row = tile.view %a[1, 0] [3] by (d0) -> (0, d0) : <2x3xf16> -> <3xf16>
  return %row : !tile.tile<3xf16>
}
