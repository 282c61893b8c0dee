//===- Jit.cpp - Loads objects into this process --------------------------===//

#include "compiler/emit/Jit.h"

#include "compiler/emit/RuntimeCalls.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace fractile {

/// Never destroyed: a kernel may still be running at exit.
static orc::LLJIT *jit = nullptr;

Expected<std::unique_ptr<LoadedCode>> LoadedCode::load(StringRef object) {
  if (jit == nullptr) {
    // It only links, and asking the CPU for its features is slow in a VM.
    orc::JITTargetMachineBuilder machine{Triple(sys::getProcessTriple())};
    auto created = orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(std::move(machine))
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create();
    if (!created)
      return created.takeError();
    jit = created->release();
  }

  static uint64_t count = 0;
  auto library = jit->createJITDylib("kernel" + std::to_string(count++));
  if (!library)
    return library.takeError();
  auto code = std::make_unique<LoadedCode>(*library);
  if (Error error =
          jit->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)))
    return error;
  auto symbol = jit->lookup(*library, kEntryName);
  if (!symbol)
    return symbol.takeError();
  code->address = symbol->toPtr<runtime::Entry>();
  return code;
}

LoadedCode::~LoadedCode() {
  // At worst the pages stay mapped.
  consumeError(jit->getExecutionSession().removeJITDylib(library));
}

} // namespace fractile
