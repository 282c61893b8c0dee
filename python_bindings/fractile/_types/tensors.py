"""Describes the tensors of a call, and says why one cannot be used."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from fractile import _core
from fractile._types.annotations import STATIC, Tensor, Variation
from fractile._types.dtypes import BY_NAME, DataType, foreign_name, name_of, to_numpy, width_of
from fractile._types.errors import ArgumentError


class Axis(NamedTuple):
    """Index ``i`` lies ``i // block * stride + i % block * inner`` elements along."""

    size: int
    stride: int
    block: int = 1
    inner: int = 0

    @property
    def is_one_block(self) -> bool:
        """If so, its stride is never used."""
        return 0 <= self.size <= self.block


class Description(NamedTuple):
    """All that compiled code depends on."""

    dtype: DataType
    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @classmethod
    def from_core(cls, dtype: int, axes: list[list[int]]) -> "Description":
        return cls(DataType(dtype), tuple(Axis(*axis) for axis in axes))


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def stands_for_tensor(value: object) -> bool:
    """Whether ``describe`` takes it: an array, or an ``ft.Tensor`` in place of one."""
    return _core.is_tensor(value) or isinstance(value, Tensor)


def describe(name: str, tensor: object, variation: Variation = None) -> Description:
    """Describes an array, or the row-major one that an ``ft.Tensor`` stands for."""
    if isinstance(tensor, Tensor):
        return _describe_stand_in(name, tensor, variation)
    described = _core.describe_tensor(tensor, variation)
    if described is None:
        problem, remedy = _diagnose(tensor, name)
        raise ArgumentError._at(f"argument '{name}' {problem}", remedy)
    return Description.from_core(*described)


def _describe_stand_in(name: str, tensor: Tensor, variation: Variation) -> Description:
    if tensor._open or STATIC in tensor._dims or tensor._dtype is None:
        raise ArgumentError._at(
            f"argument '{name}' is {tensor!r}, which leaves a size or the dtype open",
            "Give them all, as in ft.Tensor([64, 128], ft.DT_FP32).",
        )
    shape = [
        size
        if isinstance(size, int) and (limits is None or (limits and size <= 1))
        else _core.DYNAMIC
        for size, limits in zip(tensor._dims, variation or [None] * len(tensor._dims), strict=True)
    ]

    def stride(axis: int) -> int:
        """The stride that such an array would be specialised on."""
        if shape[axis] == 1 or (0 in shape and _core.DYNAMIC not in shape):
            return 1
        inner = shape[axis + 1 :]
        return _core.DYNAMIC if _core.DYNAMIC in inner else math.prod(max(n, 1) for n in inner)

    return Description(tensor._dtype, tuple(map(Axis, shape, map(stride, range(len(shape))))))


def scalar_array(name: str, number: object, dtype: DataType) -> np.ndarray[Any, Any]:
    """The bits of an ``ft.Scalar``, as an array of unsigned integers without axes."""
    bits = np.array(_core.scalar_bits(number, dtype.value, name), np.uint64)
    return bits.astype(f"u{width_of(dtype)}")


def _how_to_cast(tensor: Any, name: str, dtype: str) -> str:
    if dtype.startswith("complex"):
        return f"Pass {name}.real and {name}.imag as two arguments."
    if not dtype.startswith(("float", "int", "uint")):
        return f"The dtypes are {', '.join(BY_NAME)}."
    wide, method = ("float32", "float") if dtype.startswith("float") else ("int32", "int")
    cast = f"{method}()" if is_torch(tensor) else f"astype(np.{wide})"
    return f"Cast it first: {name}.{cast}."


def _diagnose(tensor: Any, name: str) -> tuple[str, str]:
    """What is wrong with a tensor that cannot be described, and the remedy."""
    if hasattr(tensor, "_axes"):
        describe(name, tensor.data)
        return "no longer has the storage that it was made with", "Make a new ft.Blocked."
    dtype = foreign_name(getattr(tensor, "dtype", "float32"))
    if dtype not in BY_NAME:
        return f"has dtype {dtype}, which is not supported", _how_to_cast(tensor, name, dtype)
    if getattr(tensor, "ndim", 0) > _core.MAX_RANK:
        return f"has {tensor.ndim} axes, and the limit is {_core.MAX_RANK}", ""
    if isinstance(tensor, np.ndarray):
        return "is byte-swapped", f"Convert it first: {name}.astype(np.{dtype})."
    if not is_torch(tensor):
        return "does not export CPU memory of a supported dtype", "Convert it to a NumPy array."
    if not tensor.is_cpu:
        return f"is on the device {tensor.device}", f"Move it first: {name}.cpu()."
    if tensor.is_neg():
        return "is a negated view", f"Resolve it first: {name}.resolve_neg()."
    if tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        method = "to_padded_tensor(0)" if tensor.is_nested else "to_dense()"
        return "has no plain strided memory", f"Convert it first: {name}.{method}."
    return "has no memory of its own", _why_no_memory(tensor)


def _why_no_memory(tensor: Any) -> str:
    torch = sys.modules["torch"]
    is_symbolic = type(tensor).__name__ in ("FakeTensor", "FunctionalTensor")
    if is_symbolic or torch._is_functional_tensor(tensor) or not torch._C._has_storage(tensor):
        return "Under tracing or torch.func, call the kernel through torch.library.custom_op."
    if tensor._is_zerotensor():
        return "Pass a clone of it."
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"Pass the plain tensor that this {type(tensor).__name__} stands for."
    return "Its storage has been freed or shrunk. Restore that first."


def from_bits(bits: np.ndarray[Any, Any], dtype: DataType, as_torch: bool) -> Any:
    """A dense array of unsigned integers as a NumPy array of ``dtype``, or as a new tensor."""
    if not as_torch:
        return bits.view(to_numpy(dtype))
    torch = sys.modules["torch"]
    return torch.from_numpy(bits).view(getattr(torch, name_of(dtype))).clone()
