//===- CTarget.cpp - The targets "c" and "c:<CPU>" ------------------------===//
//
// They run the CPU's passes, and end in C source. It is right on any processor,
// and its tiles are chosen for the host or for the CPU that is named.
//
//===----------------------------------------------------------------------===//

#include "compiler/c/CTarget.h"

#include "compiler/c/Printer.h"
#include "compiler/cpu/CpuTarget.h"
#include "compiler/cpu/isa/Cpus.h"

using namespace mlir;

namespace fractile {

/// The CPU's vector width, registers and caches, and only what C can say.
static Machine portable(Machine machine) {
  machine.isa.hasMasks = machine.isa.convertsHalves = false;
  machine.isa.splitsWideVectors = false;
  machine.isa.instructions = 0;
  machine.features = machine.missingOnHost = "";
  return machine;
}

static std::unique_ptr<Target> create(StringRef name) {
  std::optional<Machine> machine = name == "c" ? hostMachine()
                                   : name.consume_front("c:")
                                       ? findMachine(name)
                                       : std::nullopt;
  return machine ? createCpuTarget(portable(*machine), printC) : nullptr;
}

static std::string describeNames() {
  return "'c', alone or with such a CPU's name, for C source";
}

// It has the dialect and the passes of the CPU.
const TargetFamily kCFamily{create, describeNames, [](DialectRegistry &) {},
                            [] {}};

} // namespace fractile
