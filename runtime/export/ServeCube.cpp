//===- ServeCube.cpp - Answers a call from C on the emulator --------------===//

#include "runtime/export/Serve.h"

#include "runtime/cube/Emulator.h"

using namespace fractile::runtime;

const FractileLauncher kFractileOnCube{
    [](const FractileKernel &kernel, const Signature &signature,
       std::span<Argument> arguments, const LaunchOptions &options) {
      return cube::emulate(*cube::findChip(kernel.target), signature,
                           reinterpret_cast<Entry>(kernel.entry), arguments,
                           options);
    }};
