"""Reductions, over one axis, several or all."""

import math
from collections.abc import Iterable

from fractile._language import arithmetic
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.functions import where
from fractile._language.keywords import numpy_keywords
from fractile._language.sizes import as_axis, is_constant
from fractile._language.tile import Tile, as_tile, show
from fractile._types.dtypes import DataType, is_float, is_half, is_unsigned
from fractile._types.errors import OperandError

Dims = int | Iterable[int] | None
_FP32 = DataType.DT_FP32


def _axes(x: Tile, dim: Dims) -> list[int]:
    if dim is None:
        return list(range(x.ndim))
    dims = dim if isinstance(dim, Iterable) else [dim]
    axes = sorted(as_axis(each, max(x.ndim, 1)) for each in dims)
    if len(set(axes)) < len(axes):
        raise OperandError._at(f"dim={dim!r} names an axis twice")
    return axes if x.ndim else []


def _reduce(function: str, x: Tile, dtype: DataType, dim: Dims, keepdim: bool) -> Tile:
    """Reduces in ``dtype``."""
    axes = _axes(x, dim)
    if function != "add" and any(is_constant(x.shape[axis], 0) for axis in axes):
        raise OperandError._at(
            f"an empty axis of shape {show(x.shape)} has no least or greatest element"
        )
    wide = in_dtype(x, dtype)
    if not axes:
        return arithmetic.positive(wide)
    result = backend().reduce(function, wide, axes)
    result._is_computed = True
    if not keepdim:
        return result
    return result[tuple(None if axis in axes else slice(None) for axis in range(x.ndim))]


@numpy_keywords
def sum(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The sum. Floats add up in fp32 and round once; integers give int64, or uint64."""
    tile = as_tile(x, "the operand of ft.sum")
    if is_float(tile.dtype):
        return in_dtype(_reduce("add", tile, _FP32, dim, keepdim), tile.dtype)
    dtype = DataType.DT_UINT64 if is_unsigned(tile.dtype) else DataType.DT_INT64
    return _reduce("add", tile, dtype, dim, keepdim)


@numpy_keywords
def mean(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The mean, taken in fp32. That of integers is fp32."""
    tile = as_tile(x, "the operand of ft.mean")
    count = math.prod(tile.shape[axis] for axis in _axes(tile, dim))
    result = _reduce("add", tile, _FP32, dim, keepdim) / count
    return in_dtype(result, tile.dtype if is_float(tile.dtype) else _FP32)


def _extreme(function: str, x: object, dim: Dims, keepdim: bool) -> Tile:
    tile = as_tile(x, f"the operand of ft.a{function}")
    dtype = _FP32 if is_float(tile.dtype) else tile.dtype
    return in_dtype(_reduce(function, tile, dtype, dim, keepdim), tile.dtype)


@numpy_keywords
def amax(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The greatest element. A NaN wins."""
    return _extreme("max", x, dim, keepdim)


@numpy_keywords
def amin(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The least element. A NaN wins."""
    return _extreme("min", x, dim, keepdim)


@numpy_keywords
def argmax(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The int64 position of the first greatest element, or of the first NaN. Over several
    axes it counts in row-major order."""
    tile = as_tile(x, "the operand of ft.argmax")
    axes = _axes(tile, dim)
    if is_half(tile.dtype):
        # Both readings below must see the same roundings.
        computed, tile = tile, backend().empty(tile.shape, tile.dtype)
        tile.move(computed)
    position = backend().integers(0, ())
    for axis in axes:
        along = backend().integers(0, (tile.shape[axis],))
        along = along[(slice(None),) + (None,) * (tile.ndim - 1 - axis)]
        position = along if axis == axes[0] else position * tile.shape[axis] + along
    wins = tile == amax(tile, axes, keepdim=True)
    if is_float(tile.dtype):
        wins = wins | (tile != tile)
    return amin(where(wins, position, 2**63 - 1), axes, keepdim)
