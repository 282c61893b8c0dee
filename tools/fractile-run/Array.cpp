//===- Array.cpp - Tensors that the tool owns -----------------------------===//

#include "tools/fractile-run/Array.h"

#include "runtime/launch/Overlap.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/raw_ostream.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace llvm;

namespace fractile {

using runtime::Axis;
using runtime::DType;

static const fltSemantics *semanticsOf(DType dtype) {
  if (dtype == DType::F32)
    return &APFloat::IEEEsingle();
  if (dtype == DType::F64)
    return &APFloat::IEEEdouble();
  if (dtype == DType::F16)
    return &APFloat::IEEEhalf();
  if (dtype == DType::E4M3)
    return &APFloat::Float8E4M3FN();
  if (dtype == DType::E5M2)
    return &APFloat::Float8E5M2();
  return dtype == DType::BF16 ? &APFloat::BFloat() : nullptr;
}

static void fillInStrides(std::vector<Axis> &axes) {
  int64_t next = 1;
  for (const Axis &axis : axes) {
    next += (axis.block - 1) * std::abs(axis.inner);
    if (axis.stride != runtime::kDynamic)
      next += std::max<int64_t>(axis.size - 1, 0) / axis.block *
              std::abs(axis.stride);
  }
  for (Axis &axis : reverse(axes))
    if (axis.stride == runtime::kDynamic) {
      axis.stride = next;
      next *= std::max<int64_t>(divideCeilSigned(axis.size, axis.block), 1);
    }
}

Expected<Array> Array::forParameter(runtime::Parameter parameter,
                                    int64_t dynamicSize) {
  Array array;
  array.layout = std::move(parameter);
  for (Axis &axis : array.layout.axes)
    if (axis.size == runtime::kDynamic)
      axis.size = dynamicSize;
  fillInStrides(array.layout.axes);
  runtime::Argument atZero = array.argument();
  runtime::Footprint footprint(array.layout, atZero);
  array.memory = runtime::allocate(footprint.span());
  if (!array.memory)
    return createStringError("no memory for argument '" + array.layout.name +
                             "'");
  std::memset(array.memory.get(), 0, footprint.span());
  array.origin = array.memory.get() - footprint.lowestOffset();
  return array;
}

Array Array::ofResult(std::string name, const runtime::Result &type,
                      runtime::NewArray result) {
  Array array;
  array.layout = {std::move(name), type.dtype, {}};
  for (int64_t size : type.storageShape(result.sizes))
    array.layout.axes.push_back({size});
  fillInStrides(array.layout.axes);
  array.memory = std::move(result.memory);
  array.origin = array.memory.get();
  return array;
}

std::vector<int64_t> Array::shape() const {
  std::vector<int64_t> sizes(layout.axes.size());
  transform(layout.axes, sizes.begin(),
            [](const Axis &axis) { return axis.size; });
  return sizes;
}

runtime::Argument Array::argument() const {
  runtime::Argument argument{
      origin, layout.dtype, static_cast<int32_t>(layout.axes.size()),
      true,   {},           {}};
  for (auto [i, axis] : enumerate(layout.axes)) {
    argument.sizes[i] = axis.size;
    argument.strides[i] = axis.stride * runtime::byteSize(layout.dtype);
  }
  return argument;
}

static void walk(ArrayRef<Axis> axes, std::byte *at, int64_t bytes,
                 function_ref<void(std::byte *)> visit) {
  if (axes.empty()) {
    visit(at);
    return;
  }
  auto [size, stride, block, inner] = axes.front();
  for (int64_t i = 0; i < size; ++i)
    walk(axes.drop_front(),
         at + (i / block * stride + i % block * inner) * bytes, bytes, visit);
}

void Array::forEachElement(function_ref<void(std::byte *)> visit,
                           bool columnMajor) const {
  std::vector<Axis> axes = layout.axes;
  if (columnMajor)
    std::ranges::reverse(axes);
  walk(axes, origin, runtime::byteSize(layout.dtype), visit);
}

void Array::fill(function_ref<int64_t()> next) {
  forEachElement([&](std::byte *element) {
    int64_t bits = next();
    if (const fltSemantics *semantics = semanticsOf(layout.dtype)) {
      APFloat real(*semantics);
      real.convertFromAPInt(APInt(64, bits, /*isSigned=*/true),
                            /*IsSigned=*/true, APFloat::rmNearestTiesToEven);
      bits = real.bitcastToAPInt().getSExtValue();
    } else if (layout.dtype == DType::Bool) {
      bits = bits != 0 ? 1 : 0;
    }
    std::memcpy(element, &bits, runtime::byteSize(layout.dtype));
  });
}

static std::string formatElement(const std::byte *element, DType dtype) {
  uint64_t raw = 0;
  std::memcpy(&raw, element, runtime::byteSize(dtype));
  APInt bits(8 * runtime::byteSize(dtype), raw);
  if (const fltSemantics *semantics = semanticsOf(dtype))
    return fmt::format("{}", APFloat(*semantics, bits).convertToFloat());
  return runtime::isSignedInteger(dtype) ? std::to_string(bits.getSExtValue())
                                         : std::to_string(raw);
}

void Array::print(raw_ostream &out) const {
  out << fmt::format("{}: {} [{}]\n", layout.name,
                     runtime::nameOf(layout.dtype), fmt::join(shape(), ", "));
  int64_t width = layout.axes.empty() ? 1 : layout.axes.back().size;
  int64_t count = 0;
  forEachElement([&](std::byte *element) {
    out << formatElement(element, layout.dtype)
        << (++count % width == 0 ? '\n' : ' ');
  });
}

} // namespace fractile
