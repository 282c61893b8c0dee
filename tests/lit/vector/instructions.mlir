// Each family of targets uses its own vectors, and calls no helper for half floats.

// RUN: fractile-run %s --emit=asm --target=cpu:x86-64-v4 \
// RUN:   | FileCheck %s --check-prefix=AVX512 --implicit-check-not=__
// RUN: fractile-run %s --emit=asm --target=cpu:x86-64-v3 \
// RUN:   | FileCheck %s --check-prefix=AVX2 --implicit-check-not=__ --implicit-check-not=zmm
// RUN: fractile-run %s --emit=asm --target=cpu:x86-64 \
// RUN:   | FileCheck %s --check-prefix=SSE2 --implicit-check-not=__ --implicit-check-not=ymm
// RUN: fractile-run %s --emit=asm --target=cpu:neoverse-n1 \
// RUN:   | FileCheck %s --check-prefix=NEON --implicit-check-not=__

// AVX512-COUNT-24: vfmadd231ps %zmm
// AVX2-COUNT-12: vfmadd231ps %ymm
// SSE2-COUNT-8: mulps
// NEON-COUNT-16: fmla v{{[0-9]+}}.4s

func.func @kernel(%a: !tile.tile<192x256xf16>, %b: !tile.tile<256x192xbf16>,
                  %out: !tile.tile<192x192xbf16>) {
  %c = tile.matmul %a, %b : <192x256xf16>, <256x192xbf16> -> <192x192xf16>
  tile.move %c to %out : <192x192xf16> to <192x192xbf16>
  return
}
