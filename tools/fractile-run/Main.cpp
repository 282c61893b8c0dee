//===- Main.cpp - Compiles a kernel's text and runs it --------------------===//

#include "compiler/driver/Parser.h"
#include "compiler/driver/Program.h"
#include "runtime/cube/timing/Profile.h"
#include "runtime/threads/Threads.h"
#include "tools/fractile-run/Npy.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <random>

using namespace llvm;
using namespace fractile;

namespace {
struct Options {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> file{cl::Positional, cl::desc("<kernel.mlir>"),
                            cl::init("-"), cl::cat(category)};
  cl::list<std::string> inputs{
      "input",
      cl::desc("For each argument in turn: a .npy file, an integer, 'iota', or "
               "'random' for integers from -3 to 3 (the default)"),
      cl::cat(category)};
  cl::opt<std::string> output{
      "output",
      cl::desc("Save what the kernel writes and returns as .npy files in this "
               "folder, instead of printing it"),
      cl::cat(category)};
  cl::opt<std::string> emit{
      "emit",
      cl::desc("Print a stage (tile, tiled, layout, llvm, asm) and do not run"),
      cl::cat(category)};
  cl::opt<std::string> target{"target", cl::desc("As in ft.target"),
                              cl::init("cpu"), cl::cat(category)};
  cl::opt<uint32_t> dynamicSize{"dynamic-size",
                                cl::desc("The size of each '?' axis"),
                                cl::init(8), cl::cat(category)};
  cl::opt<bool> time{"time",
                     cl::desc("On the cube, also print the modelled time"),
                     cl::cat(category)};
  cl::opt<unsigned> threads{"num-threads", cl::desc("As in ft.set_num_threads"),
                            cl::cat(category)};
};
} // namespace

static Error toError(const Message &message) {
  std::string text = message.text;
  if (!message.remedy.empty())
    text += "\n  " + message.remedy;
  if (message.line == 0)
    return createStringError(text);
  return createStringError(message.file + ":" + Twine(message.line) + ": " +
                           text);
}

static Error fill(Array &array, StringRef how, std::mt19937 &random) {
  int64_t number = 0;
  if (how == "random")
    array.fill([&] { return static_cast<int64_t>(random() % 7) - 3; });
  else if (how == "iota")
    array.fill([&] { return number++; });
  else if (!how.getAsInteger(10, number))
    array.fill([&] { return number; });
  else
    return readNpy(how, array);
  return Error::success();
}

static Error report(const Array &array, StringRef folder) {
  if (folder.empty()) {
    array.print(outs());
    return Error::success();
  }
  if (std::error_code error = sys::fs::create_directories(folder))
    return createFileError(folder, error);
  // An argument's name is any text, and must not lead out of the folder.
  std::string name = array.parameter().name;
  std::ranges::replace(name, '/', '_');
  return writeNpy((folder + "/" + name + ".npy").str(), array);
}

static Error execute(const Program &program, const Options &options) {
  const runtime::Signature &signature = program.signature();
  if (options.inputs.size() > signature.parameters.size())
    return createStringError("the kernel takes " +
                             Twine(signature.parameters.size()) +
                             " arguments, and there are more inputs");
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed): repeatable.
  std::vector<Array> arrays;
  std::vector<runtime::Argument> arguments;
  for (auto [i, parameter] : enumerate(signature.parameters)) {
    if (Error error = Array::forParameter(parameter, options.dynamicSize)
                          .moveInto(arrays.emplace_back()))
      return error;
    if (Error error = fill(
            arrays.back(),
            i < options.inputs.size() ? options.inputs[i] : "random", random))
      return error;
    arguments.push_back(arrays.back().argument());
  }

  runtime::Outcome outcome = program.run(arguments, {.profile = options.time});
  if (const std::optional<runtime::Failure> &failure = outcome.failure)
    return toError({failure->message, failure->file, failure->line});
  if (const runtime::cube::Profile *profile = runtime::cube::profileOf(outcome))
    outs() << format("modelled time: %.0f cycles, %.2f us\n", profile->cycles,
                     profile->cycles / profile->chip->hertz * 1e6);
  std::erase_if(arrays,
                [](const Array &array) { return !array.parameter().written; });
  for (auto [i, result] : enumerate(signature.results))
    if (!result.argument)
      arrays.push_back(Array::ofResult("result" + std::to_string(i), result,
                                       std::move(outcome.results[i])));
  for (const Array &array : arrays)
    if (Error error = report(array, options.output))
      return error;
  return Error::success();
}

static Error run(const Options &options) {
  auto file = MemoryBuffer::getFileOrSTDIN(options.file, /*IsText=*/true);
  if (!file)
    return createFileError(options.file, file.getError());
  Source source{decodeText((*file)->getBuffer()), options.target, options.file};
  if (!options.emit.empty()) {
    OrError<std::string> text = printStage(source, options.emit);
    if (const auto *error = std::get_if<Message>(&text))
      return toError(*error);
    outs() << *std::get_if<0>(&text);
    return Error::success();
  }

  if (options.threads.getNumOccurrences() > 0) {
    if (options.threads < 1 || options.threads > runtime::kMaxThreads)
      return createStringError("--num-threads is from 1 to " +
                               Twine(runtime::kMaxThreads));
    runtime::setNumThreads(static_cast<int>(options.threads));
  }
  auto program = Program::compile(source);
  if (const auto *error = std::get_if<Message>(&program))
    return toError(*error);
  return execute(**std::get_if<0>(&program), options);
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles a tile kernel and runs it\n");
  std::string complaint;
  try {
    Error error = run(options);
    if (!error)
      return 0;
    complaint = toString(std::move(error));
  } catch (const std::bad_alloc &error) {
    complaint = error.what();
  }
  WithColor::error() << complaint << '\n';
  return 1;
}
