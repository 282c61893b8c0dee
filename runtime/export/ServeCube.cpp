//===- ServeCube.cpp - Answers a call from C on the emulator --------------===//

#include "runtime/export/Serve.h"

#include "runtime/cube/Emulator.h"

using namespace fractile::runtime;

fractile_status fractileCallOnCube(const FractileKernel *kernel,
                                   const fractile_tensor *arguments,
                                   fractile_tensor *results) {
  Launcher onCube = [](const FractileKernel &own, const Signature &signature,
                       Entry entry, std::span<Argument> checked) {
    return cube::emulate(*cube::findChip(own.target), signature, entry, checked,
                         {});
  };
  return serve(*kernel, onCube, arguments, results);
}
