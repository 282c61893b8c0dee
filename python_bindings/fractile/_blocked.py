"""Tensors stored in blocks."""

import enum
import operator
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from fractile import _core
from fractile._dtypes import DataType, width_of
from fractile._errors import ArgumentError
from fractile._tensors import describe, from_bits, is_torch

FRACTAL_ROWS = 16


class Format(enum.IntEnum):
    """How a tensor is laid out. The numbers are Ascend's."""

    ND = 2
    NZ = 29


def columns_in_fractal(dtype: DataType) -> int:
    return 32 if width_of(dtype) == 1 else 8 if dtype is DataType.DT_FP32 else 16


def _as_format(format: Any) -> Format:
    try:
        return Format(format)
    except ValueError:
        known = ", ".join(f"ft.Format.{member.name}" for member in Format)
        raise ArgumentError._at(f"{format!r} is not a format", f"Use one of {known}.") from None


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _require_plain(name: str, value: object) -> None:
    if not _core.is_tensor(value) or isinstance(value, Blocked):
        raise ArgumentError._at(
            f"'{name}' must be a NumPy array or a torch tensor, not {type(value).__name__}"
        )


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) < 2 or min(shape) < 0:
        raise ArgumentError._at(f"NZ holds matrices, and the shape {list(shape)} is not one")


class Blocked:
    """Storage in a blocked layout, which kernels index by its logical ``shape``."""

    __slots__ = ("_axes", "_data", "_format", "_shape")

    def __init__(self, data: Any, shape: Iterable[int], format: int) -> None:
        _require_plain("data", data)
        self._data = data
        try:
            self._shape = tuple(map(operator.index, shape))
        except TypeError:
            raise ArgumentError._at(f"the shape {shape!r} is not a list of sizes") from None
        self._format = _as_format(format)
        if self._format is Format.ND:
            raise ArgumentError._at("ND is not a blocked format", "Pass the array itself.")
        # For each logical axis: its size, the storage axis that counts its blocks, and the one
        # within a block or -1. The compiled call reads this.
        self._axes = _nz_axes(self._shape, describe("data", data).shape)

    @property
    def data(self) -> Any:
        return self._data

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def format(self) -> Format:
        return self._format

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    def __repr__(self) -> str:
        return f"ft.Blocked(<{self.dtype}>, {self.shape}, ft.Format.{self.format.name})"


def _nz_axes(shape: tuple[int, ...], storage: tuple[int, ...]) -> list[tuple[int, int, int]]:
    _require_matrix(shape)
    *batch, m, n = shape
    c0 = max(storage[-1:], default=0) or 1
    padded = (*batch, _blocks(n, c0), _blocks(m, FRACTAL_ROWS), FRACTAL_ROWS, c0)
    unpadded = (*batch, _blocks(n, c0), m, c0)
    if storage not in (padded, unpadded):
        raise ArgumentError._at(
            f"NZ storage for shape {list(shape)} has shape {list(padded)} or {list(unpadded)}, "
            f"not {list(storage)}",
            "Use ft.format_cast to convert a plain array.",
        )
    at = len(batch)
    rows = (m, at + 1, at + 2 if storage == padded else -1)
    return [*((size, i, -1) for i, size in enumerate(batch)), rows, (n, at, len(storage) - 1)]


def to_nz(plain: np.ndarray[Any, Any], height: int, c0: int) -> np.ndarray[Any, Any]:
    """The storage for blocks of ``height`` x ``c0``. A height of 1 leaves M unpadded."""
    _require_matrix(plain.shape)
    *batch, m, n = plain.shape
    rows, columns = _blocks(m, height), _blocks(n, c0)
    padded = np.zeros((*batch, rows * height, columns * c0), plain.dtype)
    padded[..., :m, :n] = plain
    storage = np.moveaxis(padded.reshape(*batch, rows, height, columns, c0), -2, -4).copy()
    return storage if height > 1 else storage[..., 0, :]


def from_nz(storage: np.ndarray[Any, Any], shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    *batch, m, n = shape
    columns, *rows, c0 = storage.shape[len(batch) :]
    padded = np.moveaxis(storage, len(batch), -2).reshape(*batch, np.prod(rows), columns * c0)
    return padded[..., :m, :n].copy()


def format_cast(x: Any, format: int) -> Any:
    """A copy of ``x`` in ``format``: an ``ft.Blocked``, or a plain array for ``ND``."""
    format = _as_format(format)
    data = x.data if isinstance(x, Blocked) else x
    _require_plain("x", data)
    dtype = describe("x", x).dtype
    bits = _core.view_bits(data)
    plain = from_nz(bits, x.shape) if isinstance(x, Blocked) else bits
    if format is Format.ND:
        return from_bits(plain.copy() if plain is bits else plain, dtype, is_torch(data))
    storage = to_nz(plain, FRACTAL_ROWS, columns_in_fractal(dtype))
    return Blocked(from_bits(storage, dtype, is_torch(data)), plain.shape, format)


def mark_written(tensor: Any) -> None:
    """Lets autograd know, so that it refuses to use a value that it saved earlier."""
    data = tensor.data if isinstance(tensor, Blocked) else tensor
    if is_torch(data):
        sys.modules["torch"].autograd.graph.increment_version(data)
