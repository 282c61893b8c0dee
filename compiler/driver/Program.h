//===- Program.h - The compiler's interface ---------------------*- C++ -*-===//
//
// Text in, a runnable kernel out. This header has no LLVM in it, and all of it
// may be called from any thread. It throws `std::bad_alloc` if memory is short.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_COMPILER_DRIVER_PROGRAM_H
#define FRACTILE_COMPILER_DRIVER_PROGRAM_H

#include "compiler/target/Tilings.h"
#include "runtime/export/Client.h"

#include <atomic>
#include <variant>

namespace fractile {

class LoadedCode;
class Target;

/// An error or a remark, at a line of the user's source if it has one.
struct Message {
  std::string text;
  std::string file = {};
  int line = 0;
  std::string remedy = {};
  /// Whether the error is that an on-chip buffer overflows.
  bool isCapacity = false;
};

template <typename T>
using OrError = std::variant<T, Message>;

/// The `tile` text of a kernel, and the target to compile it for.
struct Source {
  std::string text;
  std::string target;
  /// What errors in the text itself call it.
  std::string name = "<tile text>";
};

/// What an exported library is made of.
struct Parts {
  /// Or source text.
  std::string object;
  /// Encoded.
  std::string signature;
  /// As in a target triple.
  std::string architecture;
  /// As `runtime::os::findMissing` takes them.
  std::string features;
};

class Program {
public:
  static OrError<std::unique_ptr<Program>> compile(Source source);

  /// From what `save` gave for the same source, target and build.
  static OrError<std::unique_ptr<Program>> restore(Source source,
                                                   std::string_view saved);

  /// Runs in `library`, which was exported from `source` and stays loaded.
  static OrError<std::unique_ptr<Program>>
  adopt(Source source, const fractile_interface &library);

  explicit Program(Source source);
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;
  ~Program();

  const Source &source() const { return input; }
  const runtime::Signature &signature() const { return interface; }

  /// What was fused, packed and made parallel, and what was not.
  const std::vector<Message> &remarks() const { return notes; }

  std::string save() const;

  Parts parts() const;

  /// Whether its code is source text, which runs once it has been given the
  /// library that was built from that. The library stays loaded.
  bool needsBuilding() const;
  void attach(const fractile_interface &built) { library = &built; }

  /// Refuses if the host cannot execute the target's code.
  runtime::Outcome run(std::span<runtime::Argument> arguments,
                       runtime::LaunchOptions options = {}) const;

private:
  /// Loads the object, if the host can run it. The caller excludes sessions.
  std::optional<Message> link();

  Source input;
  runtime::Signature interface;
  std::vector<Message> notes;
  std::string object;
  std::unique_ptr<LoadedCode> code;
  std::atomic<const fractile_interface *> library = nullptr;
  /// Set when it is linked.
  const Target *target = nullptr;
  /// Why there is no code, if there is none.
  std::string whyNotRunnable;
};

/// The text of stage "tile", "tiled", "layout", "llvm" or "asm".
OrError<std::string> printStage(const Source &source, const std::string &stage);

/// The `tile` text of `source` with other layouts for its arguments.
OrError<std::string>
withLayouts(const Source &source,
            const std::vector<std::vector<runtime::Axis>> &layouts);

/// The choices that a tiling can make for each part of the kernel.
OrError<std::vector<TilingSpace>> surveyTilings(const Source &source);

/// All that code for `target` depends on besides its source: the builds of this
/// compiler and of LLVM, and the CPU's features and caches.
std::string identifyCompiler(const std::string &target);

/// Adds a target, `name`, that runs the tiles and vectors of the CPU `model` on
/// the host. It lets tests try shapes that the host's own plans never have.
void imitateCpu(const std::string &name, const std::string &model);

std::string llvmVersion();

/// LLVM's name for the host's CPU.
std::string hostCpuName();

/// The panels that the host's micro-kernels read in place.
struct Panels {
  int64_t width;
  /// The rows that share a word, of bytes and of bf16.
  int64_t byteGroup, bf16Group;
};

Panels hostPanels();

/// The name of the target's chip or vector instructions, such as "AVX2".
OrError<std::string> describeTarget(const std::string &target);

} // namespace fractile

#endif // FRACTILE_COMPILER_DRIVER_PROGRAM_H
