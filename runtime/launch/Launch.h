//===- Launch.h - Runs a compiled kernel ------------------------*- C++ -*-===//

#ifndef FRACTILE_RUNTIME_LAUNCH_LAUNCH_H
#define FRACTILE_RUNTIME_LAUNCH_LAUNCH_H

#include "runtime/launch/Arguments.h"
#include "runtime/launch/Workspace.h"

#include <span>

namespace fractile::runtime {

struct Failure {
  Status status;
  std::string message;
  /// The user's line, if the fault has one.
  std::string file = {};
  int line = 0;
};

/// An array that a kernel returned, stored as its `Result` says.
struct NewArray {
  /// Null if a `ResultAllocator` gave it.
  Memory memory;
  std::vector<int64_t> sizes;
};

/// What a device has to say about a run.
struct Report {
  virtual ~Report() = default;
};

struct Outcome {
  std::optional<Failure> failure;
  /// One for each result of the signature; unset where that is an argument.
  std::vector<NewArray> results;
  std::unique_ptr<Report> report = {};
};

/// What takes the instructions of a kernel that is not for the CPU alone.
class Device {
public:
  virtual ~Device() = default;

  /// Takes an instruction as generated code lays it out, and writes any answer
  /// over it.
  virtual std::optional<Failure> issue(void *words) = 0;
};

/// Gives results their memory, for a caller whose arrays must come from its own
/// allocator.
class ResultAllocator {
public:
  virtual ~ResultAllocator() = default;

  /// Memory aligned to `kAlignment`, or null.
  virtual void *allocate(size_t number,
                         const std::vector<int64_t> &sizes) noexcept = 0;
};

struct LaunchOptions {
  Device *device = nullptr;
  ResultAllocator *allocator = nullptr;
  /// If false, only indices are read from tensors, nothing is written, and no
  /// race is looked for.
  bool compute = true;
  /// Whether to ask the device for a report.
  bool profile = false;
  /// The most threads to use; 0 for the process's setting.
  int threads = 0;
  /// Whether to set every bit of a result before the kernel writes it.
  bool poison = false;
  /// Whether the caller knows that no written argument overlaps anything.
  bool areApart = false;
};

/// Checks the arguments, and points each input that overlaps a written one at a
/// copy.
std::optional<Failure> admit(const Signature &signature,
                             std::span<Argument> arguments,
                             std::vector<Memory> &copies,
                             const LaunchOptions &options = {});

/// Checks the arguments and runs the kernel. An input that overlaps a written
/// argument is copied first, and its entry in `arguments` redirected.
Outcome launch(const Signature &signature, Entry entry,
               std::span<Argument> arguments,
               const LaunchOptions &options = {});

} // namespace fractile::runtime

#endif // FRACTILE_RUNTIME_LAUNCH_LAUNCH_H
