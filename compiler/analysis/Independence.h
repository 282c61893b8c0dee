//===- Independence.h - Whether a loop's iterations affect each other -----===//

#ifndef FRACTILE_COMPILER_ANALYSIS_INDEPENDENCE_H
#define FRACTILE_COMPILER_ANALYSIS_INDEPENDENCE_H

#include "compiler/analysis/Access.h"

namespace fractile {

/// The buffers through which they may. Any other that the loop writes has an
/// axis on which every access of an iteration lies in an interval of its own.
llvm::SmallVector<mlir::Value> sharedBuffersOf(tile::LoopOp loop);

/// Why they must run in order, if they must.
std::optional<std::string> whySerial(tile::LoopOp loop, bool mayStop = false);

} // namespace fractile

#endif // FRACTILE_COMPILER_ANALYSIS_INDEPENDENCE_H
