//===- Program.cpp - The compiler's interface -----------------------------===//

#include "compiler/driver/Program.h"

#include "compiler/cpu/CpuTarget.h"
#include "compiler/cpu/isa/Cpus.h"
#include "compiler/cpu/isa/Instructions.h"
#include "compiler/driver/Session.h"
#include "compiler/driver/Signature.h"
#include "compiler/driver/Targets.h"
#include "compiler/emit/Jit.h"
#include "compiler/emit/MachineCode.h"
#include "compiler/target/Survey.h"
#include "runtime/launch/Encoding.h"
#include "runtime/os/BuildId.h"
#include "runtime/threads/OpenMP.h"
#include "runtime/threads/Threads.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace fractile {

/// Runs `work` on the parsed kernel. It gives nothing once it has emitted an
/// error.
template <typename T>
static OrError<T> withKernel(
    const Source &source,
    function_ref<std::optional<T>(Session &, ModuleOp, func::FuncOp)> work) {
  OrError<T> result = Message{};
  Session::run(source, [&](Session &session) {
    std::optional<T> value;
    if (OwningOpRef<ModuleOp> module = session.parse(source))
      value = work(session, *module, *module->getOps<func::FuncOp>().begin());
    if (value)
      result = std::move(*value);
    else
      result = session.error();
  });
  return result;
}

static std::optional<std::string> generate(Session &session, ModuleOp module,
                                           StringRef target, Format format) {
  if (failed(session.lower(module, target, Stage::Lowered)))
    return std::nullopt;
  Emitter emitter = Target::of(module).emitter();
  return emitter.printSource != nullptr
             ? emitter.printSource(module)
             : emitMachineCode(module, emitter, format);
}

static std::string print(Operation *op, bool withLocations) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream,
            OpPrintingFlags().enableDebugInfo(withLocations).useLocalScope());
  return text + '\n';
}

Program::Program(Source source) : input(std::move(source)) {}

Program::~Program() {
  // Without the memory to unload it, the code stays.
  try {
    if (LoadedCode *loaded = code.release())
      Session::exclude([&] { delete loaded; });
  } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch)
  }
}

OrError<std::unique_ptr<Program>> Program::compile(Source source) {
  using Compiled = std::unique_ptr<Program>;
  return withKernel<Compiled>(
      source,
      [&](Session &session, ModuleOp module,
          func::FuncOp kernel) -> std::optional<Compiled> {
        auto program = std::make_unique<Program>(source);
        program->interface = readSignature(kernel);
        std::optional<std::string> object =
            generate(session, module, source.target, Format::Object);
        if (!object)
          return std::nullopt;
        program->notes = session.remarks;

        program->object = std::move(*object);
        if (std::optional<Message> error = program->link()) {
          emitError(module.getLoc(), error->text);
          return std::nullopt;
        }
        return program;
      });
}

/// The processor that runs the code of a valid target.
static const Machine &machineOf(const std::string &target) {
  return cantFail(findTarget(target)).emitter().machine;
}

std::optional<Message> Program::link() {
  target = &cantFail(findTarget(input.target));
  if (needsBuilding()) {
    whyNotRunnable =
        "code for '" + input.target +
        "' is source text, which only Python builds; use the target 'cpu'";
    return std::nullopt;
  }
  if (const std::string &missing = target->emitter().machine.missingOnHost;
      !missing.empty()) {
    whyNotRunnable = "this machine cannot run code for '" + input.target +
                     "': it lacks " + missing + "; use the target 'cpu'";
    return std::nullopt;
  }
  auto loaded = LoadedCode::load(object);
  if (!loaded)
    return Message{toString(loaded.takeError())};
  code = std::move(*loaded);
  return std::nullopt;
}

bool Program::needsBuilding() const {
  return library == nullptr && target->emitter().printSource != nullptr;
}

template <typename Coder>
static void fieldsOf(Coder &code, Message &remark) {
  code(remark.text, remark.file, remark.line);
}

std::string Program::save() const {
  runtime::Encoder encode;
  encode(interface, notes, object);
  return std::move(encode.bytes);
}

OrError<std::unique_ptr<Program>> Program::restore(Source source,
                                                   std::string_view saved) {
  auto program = std::make_unique<Program>(std::move(source));
  runtime::Decoder decode(saved);
  decode(program->interface, program->notes, program->object);
  std::optional<Message> error = Message{"the saved program is damaged"};
  if (decode.isDone())
    Session::exclude([&] { error = program->link(); });
  if (error)
    return *error;
  return program;
}

Parts Program::parts() const {
  runtime::Encoder encode;
  encode(interface);
  Parts parts{object, std::move(encode.bytes), "", ""};
  Session::exclude([&] {
    const Machine &machine = machineOf(input.target);
    parts.architecture = machine.backEnd->getTargetTriple().getArchName();
    parts.features = machine.features;
  });
  return parts;
}

OrError<std::unique_ptr<Program>>
Program::adopt(Source source, const fractile_interface &library) {
  using Adopted = std::unique_ptr<Program>;
  return withKernel<Adopted>(source,
                             [&](Session &, ModuleOp, func::FuncOp kernel) {
                               auto program = std::make_unique<Program>(source);
                               program->interface = readSignature(kernel);
                               program->library = &library;
                               return program;
                             });
}

runtime::Outcome Program::run(std::span<runtime::Argument> arguments,
                              runtime::LaunchOptions options) const {
  if (const fractile_interface *own = library) {
    int threads =
        options.threads > 0 ? options.threads : runtime::getNumThreads();
    // What was built from source takes its threads from OpenMP.
    return runtime::callLibrary(*own, interface, arguments,
                                target == nullptr || threads == 1 ||
                                        runtime::prepareOpenMP(threads)
                                    ? threads
                                    : 1);
  }
  if (!code)
    return {runtime::Failure{runtime::Status::WrongHost, whyNotRunnable}, {}};
  return target->run(interface, code->entry(), arguments, options);
}

OrError<std::string> printStage(const Source &source,
                                const std::string &stage) {
  if (stage == "tile")
    return source.text;
  if (!llvm::is_contained({"tiled", "layout", "llvm", "asm"}, StringRef(stage)))
    return Message{"unknown stage '" + stage +
                   "'; the stages are tile, tiled, layout, llvm and asm"};
  return withKernel<std::string>(
      source,
      [&](Session &session, ModuleOp module,
          func::FuncOp) -> std::optional<std::string> {
        if (stage == "llvm" || stage == "asm")
          return generate(session, module, source.target,
                          stage == "asm" ? Format::Assembly : Format::LLVMIR);
        if (failed(
                session.lower(module, source.target,
                              stage == "tiled" ? Stage::Tiled : Stage::Layout)))
          return std::nullopt;
        // The faults of IR that is run should name the user's lines.
        return print(module, Target::of(module).runsItsOwnIr());
      });
}

OrError<std::string>
withLayouts(const Source &source,
            const std::vector<std::vector<runtime::Axis>> &layouts) {
  return withKernel<std::string>(source, [&](Session &, ModuleOp module,
                                             func::FuncOp kernel) {
    setLayouts(kernel, layouts);
    return print(module->getAttrs().empty() ? kernel.getOperation() : module,
                 /*withLocations=*/true);
  });
}

OrError<std::vector<TilingSpace>> surveyTilings(const Source &source) {
  using Spaces = std::vector<TilingSpace>;
  return withKernel<Spaces>(
      source,
      [&](Session &session, ModuleOp module,
          func::FuncOp) -> std::optional<Spaces> {
        Survey survey;
        if (failed(
                session.lower(module, source.target, Stage::Vector, &survey)))
          return std::nullopt;
        return survey.finish(Target::of(module).tilingFields());
      });
}

std::string identifyCompiler(const std::string &target) {
  std::string identity;
  Session::exclude([&] {
    const Machine &cpu = machineOf(target);
    identity = llvm::formatv(
        "{0} {1} {2} {3} {4} {5} {6}", runtime::os::buildId(), target,
        cpu.backEnd->getTargetTriple().str(), cpu.backEnd->getTargetCPU(),
        cpu.backEnd->getTargetFeatureString(), cpu.isa.l1, cpu.isa.l2);
  });
  return identity;
}

void imitateCpu(const std::string &name, const std::string &model) {
  Session::exclude([&] {
    if (std::optional<Machine> machine = findMachine(model))
      addTarget(name, createCpuTarget(imitateOnHost(machine->isa)));
  });
}

std::string llvmVersion() { return LLVM_VERSION_STRING; }

std::string hostCpuName() {
  std::string name;
  Session::exclude([&] { name = hostMachine().backEnd->getTargetCPU(); });
  return name;
}

Panels hostPanels() {
  Panels panels{};
  Session::exclude([&] {
    const VectorIsa &isa = hostMachine().isa;
    panels = {
        isa.panelWidth(),
        std::max(groupFor(Factors::Mixed, isa), groupFor(Factors::Signed, isa)),
        groupFor(Factors::BFloat, isa)};
  });
  return panels;
}

OrError<std::string> describeTarget(const std::string &target) {
  OrError<std::string> result;
  Session::exclude([&] {
    if (llvm::Expected<const Target &> described = findTarget(target))
      result = described->model().str();
    else
      result = Message{toString(described.takeError())};
  });
  return result;
}

} // namespace fractile
