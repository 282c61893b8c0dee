//===- Launch.cpp - Runs a compiled kernel --------------------------------===//

#include "runtime/launch/Launch.h"

#include "runtime/launch/Overlap.h"
#include "runtime/os/Pages.h"
#include "runtime/threads/Partition.h"
#include "runtime/threads/Threads.h"

#include <algorithm>
#include <atomic>
#include <fmt/format.h>

namespace fractile::runtime {
namespace {

/// A failure as generated code gives it. Its text is made when the kernel has
/// returned, since that takes memory and nothing may throw inside a kernel.
struct Complaint {
  const char *file;
  int32_t line;
  const char *message;
  int64_t first;
  int64_t second;
};

/// What the threads of one call share.
struct Call {
  const Signature &signature;
  const LaunchOptions &options;
  Outcome outcome = {};
  std::atomic<Status> status = Status::Ok;
  Complaint complaint = {};
};

/// One thread's part in a call.
struct Worker : Context {
  Call &call;
  Workspace &workspace;
  /// The threads that a grid started from here may use.
  int threads;
};

/// Parts of a grid, claimed one at a time by the threads of a team.
struct Job {
  Worker &owner;
  Task task;
  const void *captures;
  const Grid &grid;
  Partition partition;
  int64_t parts;
  std::atomic<int64_t> next = 0;

  Status runPart(Worker &worker, int64_t number) const {
    auto [top, bottom, left, right] = partition.part(grid, number);
    return task(&worker, captures, top, bottom, left, right);
  }
};

} // namespace

static Worker &workerOf(Context *context) {
  return *static_cast<Worker *>(context);
}

static void claimParts(void *state) {
  Job &job = *static_cast<Job *>(state);
  Workspace spare;
  Worker worker{job.owner, job.owner.call, Workspace::ofThisThread(spare), 1};
  for (int64_t number = job.next++;
       number < job.parts && worker.call.status == Status::Ok;
       number = job.next++)
    job.runPart(worker, number);
  if (&worker.workspace != &job.owner.workspace)
    worker.workspace.reset();
}

static Status runGrid(Context *context, Task task, const void *captures,
                      const Grid *grid) {
  Worker &worker = workerOf(context);
  if (grid->rows <= 0 || grid->columns <= 0)
    return Status::Ok;
  Partition partition = Partition::choose(*grid, worker.threads);
  if (partition.size() == 1)
    return task(context, captures, 0, grid->rows, 0, grid->columns);

  // Where a few cells hold grids of their own, those left over from whole
  // rounds run one by one, each on all the threads.
  Job job{worker, task, captures, *grid, partition, partition.size()};
  if (grid->nested != 0 && partition.rowParts == grid->rows &&
      partition.columnParts == grid->columns)
    job.parts -= job.parts % worker.threads;
  if (job.parts > 0)
    runOnTeam(static_cast<int>(std::min<int64_t>(worker.threads, job.parts)),
              claimParts, &job);
  for (int64_t number = job.parts;
       number < partition.size() && worker.call.status == Status::Ok; ++number)
    job.runPart(worker, number);
  return worker.call.status;
}

static void *acquire(Context *context, int64_t bytes) {
  return workerOf(context).workspace.acquire(bytes);
}

static void release(Context *context, void *memory) {
  workerOf(context).workspace.release(memory);
}

static void *allocateResult(Context *context, int64_t number, int64_t bytes,
                            const int64_t *sizes) {
  Call &call = workerOf(context).call;
  NewArray &array = call.outcome.results[number];
  std::copy_n(sizes, array.sizes.size(), array.sizes.begin());
  if (call.options.allocator != nullptr) {
    void *memory = call.options.allocator->allocate(number, array.sizes);
    os::adviseHugePages(static_cast<std::byte *>(memory), bytes);
    return memory;
  }
  array.memory = allocate(bytes);
  if (call.options.poison && array.memory)
    std::fill_n(array.memory.get(), bytes, std::byte{0xff});
  return array.memory.get();
}

static void substitute(std::string &text, std::string_view key, int64_t value) {
  for (size_t at = text.find(key); at != std::string::npos; at = text.find(key))
    text.replace(at, key.size(), std::to_string(value));
}

static Status fail(Context *context, Status status, const char *file,
                   int32_t line, const char *message, int64_t first,
                   int64_t second) {
  Call &call = workerOf(context).call;
  if (Status ok = Status::Ok; call.status.compare_exchange_strong(ok, status))
    call.complaint = {file, line, message, first, second};
  return status;
}

static Failure describe(Status status, const Complaint &complaint) {
  std::string text = complaint.message;
  substitute(text, "{0}", complaint.first);
  substitute(text, "{1}", complaint.second);
  return {status, text, complaint.file, complaint.line};
}

static Status issue(Context *context, void *words) {
  Call &call = workerOf(context).call;
  call.outcome.failure = call.options.device->issue(words);
  return call.outcome.failure ? call.outcome.failure->status : Status::Ok;
}

constexpr Table kTable{runGrid, acquire, release, allocateResult, fail, issue};

static std::optional<std::string>
findBadArgument(std::span<const Parameter> parameters,
                std::span<const Argument> arguments, bool areApart) {
  if (arguments.size() != parameters.size())
    return fmt::format("the kernel takes {} tensors and was given {}",
                       parameters.size(), arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (auto mismatch = findMismatch(parameters[i], arguments[i]))
      return mismatch;
    if (!parameters[i].written || areApart)
      continue;
    Footprint written(parameters[i], arguments[i]);
    if (written.overlapsItself())
      return fmt::format("the kernel writes to argument '{}', whose elements "
                         "share memory, as in a broadcast; pass a copy",
                         parameters[i].name);
    for (size_t j = 0; j < i; ++j)
      if (parameters[j].written &&
          written.overlaps({parameters[j], arguments[j]}))
        return fmt::format("the kernel writes to arguments '{}' and '{}', "
                           "which overlap; pass separate arrays",
                           parameters[j].name, parameters[i].name);
  }
  return std::nullopt;
}

/// Points each input that the kernel could overwrite at a copy. The copy keeps
/// the strides, which the code was compiled for; its gaps are never touched.
static std::optional<Failure>
snapshotInputs(std::span<const Parameter> parameters,
               std::span<Argument> arguments, std::vector<Memory> &copies) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!parameters[i].read || parameters[i].written)
      continue;
    Footprint input(parameters[i], arguments[i]);
    bool endangered = false;
    for (size_t j = 0; j < arguments.size(); ++j)
      endangered |= parameters[j].written &&
                    input.overlaps({parameters[j], arguments[j]});
    if (!endangered)
      continue;
    std::byte *copy = copies.emplace_back(allocate(input.span())).get();
    if (copy == nullptr)
      return Failure{Status::NoMemory,
                     fmt::format("no memory to copy argument '{}', which "
                                 "overlaps an output",
                                 parameters[i].name)};
    input.copyTo(copy);
    arguments[i].data = copy - input.lowestOffset();
  }
  return std::nullopt;
}

std::optional<Failure> admit(const Signature &signature,
                             std::span<Argument> arguments,
                             std::vector<Memory> &copies,
                             const LaunchOptions &options) {
  if (auto message =
          findBadArgument(signature.parameters, arguments, options.areApart))
    return Failure{Status::BadArgument, *message};
  if (!options.compute && signature.steersItself)
    return Failure{Status::BadArgument,
                   "this kernel takes indices or conditions from what it "
                   "computes, so it cannot be timed without computing"};
  if (!options.compute || options.areApart)
    return std::nullopt;
  return snapshotInputs(signature.parameters, arguments, copies);
}

Outcome launch(const Signature &signature, Entry entry,
               std::span<Argument> arguments, const LaunchOptions &options) {
  std::vector<Memory> copies;
  if (auto failure = admit(signature, arguments, copies, options))
    return {failure, {}};

  Call call{signature, options};
  call.outcome.results.resize(signature.results.size());
  for (size_t i = 0; i < signature.results.size(); ++i)
    if (!signature.results[i].argument)
      call.outcome.results[i].sizes.resize(signature.results[i].order.size());
  Workspace spare;
  Worker worker{{&kTable},
                call,
                Workspace::ofThisThread(spare),
                options.threads > 0 ? options.threads : getNumThreads()};
  entry(&worker, arguments.data());
  worker.workspace.reset();
  if (call.status != Status::Ok)
    call.outcome.failure = describe(call.status, call.complaint);
  return std::move(call.outcome);
}

} // namespace fractile::runtime
