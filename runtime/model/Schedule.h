//===- Schedule.h - A model as calls of kernels -----------------*- C++ -*-===//
//
// Python writes it, in `_models/schedule.py`. Only the same build reads it.
//
//===----------------------------------------------------------------------===//

#ifndef FRACTILE_RUNTIME_MODEL_SCHEDULE_H
#define FRACTILE_RUNTIME_MODEL_SCHEDULE_H

#include "runtime/launch/Encoding.h"

namespace fractile::runtime::model {

/// The place of a `Size` in its schedule.
using SizeId = int64_t;

/// An integer that follows from a call's inputs.
struct Size {
  /// `Axis` is axis `b` of input `a`, and `Value` is what input `a` holds. The
  /// rest combine two earlier sizes; `Divide` rounds down.
  enum Op : uint8_t {
    Constant,
    Axis,
    Value,
    Add,
    Multiply,
    Divide,
    Min,
    Max,
    Less,
    Equal
  };

  Op op = Constant;
  int64_t a = 0, b = 0;
};

struct Check {
  SizeId holds = 0;
  /// The message, with a size after each text but the last.
  std::vector<std::string> texts;
  std::vector<SizeId> shown;
};

struct Buffer {
  enum Home : uint8_t { Input, Output, Constant, State, Arena, Number };

  Home home = Arena;
  /// Which input, output, constant or size it is. State starts as this
  /// constant, or with -1 as zeros.
  int64_t index = 0;
  SizeId bytes = 0;
};

/// As an `Argument`, in bytes.
struct View {
  int64_t buffer = 0;
  DType dtype = DType::F32;
  SizeId offset = 0;
  std::vector<SizeId> sizes, strides;
};

struct Step {
  int64_t kernel = 0;
  std::vector<View> arguments;
  /// What a failure's message calls it.
  std::string label;
  /// For a step that runs only after a failure: the one that it undoes.
  std::optional<int> undoes;
};

struct Schedule {
  Signature signature;
  std::vector<Size> sizes;
  std::vector<Check> checks;
  std::vector<Buffer> buffers;
  /// The steps read an input with these strides, so one with others is copied.
  std::vector<View> inputs, outputs;
  /// Those that undo others come last.
  std::vector<Step> steps;
};

template <typename Coder>
void fieldsOf(Coder &code, Size &size) {
  code(size.op, size.a, size.b);
}
template <typename Coder>
void fieldsOf(Coder &code, Check &check) {
  code(check.holds, check.texts, check.shown);
}
template <typename Coder>
void fieldsOf(Coder &code, Buffer &buffer) {
  code(buffer.home, buffer.index, buffer.bytes);
}
template <typename Coder>
void fieldsOf(Coder &code, View &view) {
  code(view.buffer, view.dtype, view.offset, view.sizes, view.strides);
}
template <typename Coder>
void fieldsOf(Coder &code, Step &step) {
  code(step.kernel, step.arguments, step.label, step.undoes);
}
template <typename Coder>
void fieldsOf(Coder &code, Schedule &all) {
  code(all.signature, all.sizes, all.checks, all.buffers, all.inputs,
       all.outputs, all.steps);
}

/// Sets the value of each size, or says why these inputs will not do.
std::optional<std::string> evaluateSizes(const Schedule &schedule,
                                         std::span<const Argument> inputs,
                                         std::vector<int64_t> &values);

} // namespace fractile::runtime::model

#endif // FRACTILE_RUNTIME_MODEL_SCHEDULE_H
