"""Copies of a call's operands, for trials to run on, and the comparison of what they give."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fractile import _core
from fractile._types.blocked import Blocked
from fractile._types.dtypes import DataType, is_float, tolerance_of
from fractile._types.halves import from_storage, storage_dtype
from fractile._types.storage import Array
from fractile._types.tensors import describe, scalar_array

_LINE = 64


class Snapshot(NamedTuple):
    """All that is needed to lay a tensor out again, in any process."""

    dtype: DataType
    bits: Array
    strides: tuple[int, ...]
    # Where it starts within a cache line.
    phase: int
    # The sizes and strides of the logical axes, which differ for an `ft.Blocked`.
    axes: tuple[list[int], list[int]]

    @classmethod
    def of(cls, name: str, value: Any, dtype: DataType) -> "Snapshot":
        """``dtype`` is what a number is passed as."""
        if not _core.is_tensor(value):
            return cls(dtype, scalar_array(name, value, dtype), (), 0, ([], []))
        bits = _core.view_bits(value.data if isinstance(value, Blocked) else value)
        dtype, phase = describe(name, value).dtype, bits.ctypes.data % _LINE
        # A broadcast is kept once.
        own = bits[tuple(slice(None if stride else 1) for stride in bits.strides)]
        return cls(dtype, np.array(own), bits.strides, phase, _core.locate(value))

    def place(self) -> Array:
        """A new array with the same values, strides and alignment."""
        reaches = [max(n - 1, 0) * s for n, s in zip(self.bits.shape, self.strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        width = self.bits.itemsize
        memory = np.empty(sum(map(abs, reaches)) + width + _LINE, np.uint8)
        start = before + (self.phase - memory.ctypes.data - before) % _LINE
        first = memory[start : start + width].view(self.bits.dtype)
        array: Array = as_strided(first, self.bits.shape, self.strides)
        array[...] = self.bits
        return array


class Output(NamedTuple):
    dtype: DataType
    bits: Array
    # Which elements no longer hold what they did before the run.
    changed: Array

    def differs_from(self, expected: "Output") -> Array:
        """Which elements do, by more than rounding explains."""
        if not is_float(self.dtype):
            return np.asarray(self.bits != expected.bits)
        stored = storage_dtype(self.dtype)
        own, other = (from_storage(each.bits.view(stored), self.dtype) for each in (self, expected))
        with np.errstate(all="ignore"):
            largest = np.abs(other[np.isfinite(other)]).max(initial=0)
            close = np.abs(own - other) <= tolerance_of(self.dtype) * largest
        return np.asarray(~(close | (own == other) | (np.isnan(own) & np.isnan(other))))


def _kinds(outputs: list[Output]) -> list[object]:
    return [(output.dtype, output.bits.shape) for output in outputs]


def find_difference(outputs: list[Output], expected: list[Output]) -> str | None:
    if _kinds(outputs) != _kinds(expected):
        return "its outputs have other shapes or dtypes"
    for own, other in zip(outputs, expected, strict=True):
        if (wrong := own.differs_from(other)).any():
            how = "differ" if own.changed[wrong].any() else "are not written"
            return f"{wrong.sum()} of {wrong.size} elements of an output {how}"
    return None


def completes(outputs: list[Output], partial: list[Output]) -> bool:
    """Whether they differ from ``partial`` only where that wrote nothing."""
    return _kinds(outputs) == _kinds(partial) and not any(
        (own.differs_from(other) & other.changed).any()
        for own, other in zip(outputs, partial, strict=True)
    )
