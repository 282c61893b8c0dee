// RUN: fractile-opt %s --tile-fuse --cube-lower-moves --cube-open-phases 2>/dev/null \
// RUN:   | FileCheck %s

!t = !tile.tile<256x256xf32>

// CHECK: cube.phase vector on %c48 unscheduled {
// CHECK: tile.loop parallel
// CHECK: cube.task
func.func @kernel(%x: !t, %out: !t) {
  tile.move %x to %out : !t to !t
  return
}
