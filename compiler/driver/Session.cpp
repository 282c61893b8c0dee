//===- Session.cpp - One use of MLIR and LLVM -----------------------------===//

#include "compiler/driver/Session.h"

#include "compiler/driver/Parser.h"
#include "compiler/target/Diagnostics.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Pipelines.h"
#include "runtime/os/Confine.h"
#include "runtime/os/Pages.h"
#include "runtime/os/Process.h"

#include "mlir/Pass/PassManager.h"

#include <mutex>

using namespace mlir;

namespace fractile {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kStackBytes = 256 * kMiB;

/// Under a limit on memory, what a kernel needs on the stack, and again on the
/// heap, for each byte of its text.
constexpr size_t kBytesPerCharacter = 64;

/// A context keeps every type and attribute that it has seen, so it is replaced
/// now and then. Making one for each kernel would cost milliseconds.
constexpr int kSessionsPerContext = 200;

static std::mutex compilerMutex;

/// A child must not inherit a compiler that is halfway through something.
[[maybe_unused]] static const bool forkHandler = runtime::os::onFork(
    [] { compilerMutex.lock(); }, [] { compilerMutex.unlock(); },
    [] { compilerMutex.unlock(); });

static MLIRContext &sharedContext() {
  static MLIRContext *context = nullptr;
  static int sessions = 0;
  if (sessions++ % kSessionsPerContext == 0) {
    delete context;
    DialectRegistry registry;
    registerDialects(registry);
    context = new MLIRContext(registry, MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }
  return *context;
}

namespace {
struct NoMemory : std::bad_alloc {
  explicit NoMemory(const char *text) : text(text) {}
  const char *what() const noexcept override { return text; }
  const char *text;
};
} // namespace

/// Work that would probably run out of memory is not begun, since LLVM is of
/// no more use once it has been left halfway, with its locks held.
static void runAlone(size_t stackBytes, size_t heapBytes,
                     function_ref<void()> work) {
  using runtime::os::Ending;
  static bool isAbandoned = false;
  auto call = [](void *function) {
    (*static_cast<function_ref<void()> *>(function))();
  };
  std::scoped_lock lock(compilerMutex);
  Ending ending = Ending::Refused;
  if (!isAbandoned && runtime::os::hasRoom(stackBytes + heapBytes))
    ending = runtime::os::confine(stackBytes, call, &work);
  isAbandoned |= ending == Ending::Abandoned;
  if (isAbandoned)
    throw NoMemory("the compiler ran out of memory, and compiles no more in "
                   "this process; start again with a higher limit (ulimit -v)");
  if (ending == Ending::Refused)
    throw NoMemory("too little memory is left for the compiler; free some, or "
                   "raise the process's limit (ulimit -v)");
}

void Session::exclude(function_ref<void()> work) {
  runAlone(kMiB, 3 * kMiB, work);
}

void Session::run(const Source &source, function_ref<void(Session &)> work) {
  size_t share = kBytesPerCharacter * source.text.size();
  size_t heapBytes = 16 * kMiB + std::min(share, kStackBytes);
  // The stack is mostly never touched, so it must not take the heap's room.
  size_t stackBytes = kStackBytes;
  while (stackBytes / 2 >= 2 * kMiB + share &&
         !runtime::os::hasRoom(8 * stackBytes))
    stackBytes /= 2;
  runAlone(stackBytes, heapBytes, [&] {
    Session session(sharedContext());
    ScopedDiagnosticHandler handler(
        &session.context,
        [&](Diagnostic &diagnostic) { session.record(diagnostic); });
    work(session);
  });
}

void Session::record(Diagnostic &diagnostic) {
  Message message{diagnostic.str()};
  if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>()) {
    message.file = place.getFilename().str();
    message.line = static_cast<int>(place.getLine());
  }
  message.isCapacity = isCapacityError(diagnostic);
  if (message.isCapacity)
    message.remedy = diagnostic.getNotes().begin()->str();
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    remarks.push_back(message);
  else if (!firstError)
    firstError = message;
}

static LogicalResult runPasses(PassManager &passes, ModuleOp module) {
  // The passes keep valid IR valid; the tests hold them to that.
  passes.enableVerifier(std::getenv("FRACTILE_VERIFY_PASSES") != nullptr);
  return passes.run(module);
}

OwningOpRef<ModuleOp> Session::parse(const Source &source) {
  OwningOpRef<ModuleOp> module = parseModule(source.text, source.name, context);
  PassManager passes(&context);
  addVerification(passes);
  // The signature says which arguments steer, and that shows only after this.
  passes.addPass(createForwardLoads());
  if (!module || failed(runPasses(passes, *module)))
    return nullptr;
  // The steps of a map are on its line, wherever fusion takes them.
  module->walk([](tile::MapOp map) {
    for (Operation &step : map.getRegion().front())
      step.setLoc(map.getLoc());
  });
  return module;
}

LogicalResult Session::lower(ModuleOp module, StringRef target, Stage stage,
                             Survey *survey) {
  PassManager passes(&context);
  buildPipeline(passes, target, stage, survey);
  return runPasses(passes, module);
}

} // namespace fractile
