//===- Session.cpp - One use of MLIR and LLVM -----------------------------===//

#include "compiler/driver/Session.h"

#include "compiler/Passes.h"
#include "compiler/driver/Parser.h"
#include "compiler/support/Diagnostics.h"

#include "mlir/Pass/PassManager.h"

#include <mutex>
#include <pthread.h>

using namespace mlir;

namespace fractile {

constexpr size_t kStackBytes = 256 << 20;

/// A context keeps every type and attribute that it has seen, so it is replaced
/// now and then. Making one for each kernel would cost milliseconds.
constexpr int kSessionsPerContext = 200;

static std::mutex compilerMutex;

/// A child must not inherit a compiler that is halfway through something.
[[maybe_unused]] static const int forkHandler =
    pthread_atfork([] { compilerMutex.lock(); }, [] { compilerMutex.unlock(); },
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

static void runOnLargeStack(function_ref<void()> work) {
  auto start = [](void *function) -> void * {
    (*static_cast<function_ref<void()> *>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  if (pthread_t thread; pthread_create(&thread, &attributes, start, &work) == 0)
    pthread_join(thread, nullptr);
  else
    work();
  pthread_attr_destroy(&attributes);
}

void Session::exclude(function_ref<void()> work) {
  std::scoped_lock lock(compilerMutex);
  work();
}

void Session::run(function_ref<void(Session &)> work) {
  exclude([&] {
    runOnLargeStack([&] {
      Session session(sharedContext());
      ScopedDiagnosticHandler handler(
          &session.context,
          [&](Diagnostic &diagnostic) { session.record(diagnostic); });
      work(session);
    });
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
  passes.addPass(createVerifyKernel());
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

LogicalResult Session::lower(ModuleOp module, StringRef target, Stage stage) {
  PassManager passes(&context);
  buildPipeline(passes, target, stage);
  return runPasses(passes, module);
}

} // namespace fractile
