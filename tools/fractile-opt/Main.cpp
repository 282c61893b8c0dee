//===- Main.cpp - Runs passes and pipelines on MLIR text ------------------===//

#include "compiler/driver/Parser.h"
#include "compiler/driver/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

int main(int argc, char **argv) {
  DialectRegistry registry;
  fractile::registerDialects(registry);
  fractile::registerPassesAndPipelines();
  registerCanonicalizerPass();
  registerCSEPass();
  auto [inputName, outputName] = registerAndParseCLIOptions(
      argc, argv, "Fractile's pass driver\n", registry);
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputName, outputName, registry));

  // MLIR would read the file itself, but takes no byte-order mark.
  llvm::InitLLVM init(argc, argv);
  std::string error;
  auto input = openInputFile(inputName, &error);
  auto output = input ? openOutputFile(outputName, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << '\n';
    return EXIT_FAILURE;
  }
  auto text = llvm::MemoryBuffer::getMemBufferCopy(
      fractile::decodeText(input->getBuffer()), input->getBufferIdentifier());
  if (failed(MlirOptMain(output->os(), std::move(text), registry, config)))
    return EXIT_FAILURE;
  output->keep();
  return EXIT_SUCCESS;
}
