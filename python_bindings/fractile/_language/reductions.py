"""Reductions, over one axis, several or all."""

import math

from fractile._language import arithmetic
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.functions import where
from fractile._language.keywords import numpy_keywords
from fractile._language.sizes import Dims, as_axes, is_constant
from fractile._language.tile import Tile, as_tile, show
from fractile._types.dtypes import DataType, as_dtype, is_float, is_half, is_unsigned, working_dtype
from fractile._types.errors import OperandError


def axes_of(x: Tile, dim: Dims) -> list[int]:
    if dim is None:
        return list(range(x.ndim))
    axes = sorted(as_axes(dim, max(x.ndim, 1)))
    return axes if x.ndim else []


def total_dtypes(x: Tile, dtype: object) -> tuple[DataType, DataType]:
    """What a sum or a product is taken in, and what it gives."""
    own = x.dtype if dtype is None else as_dtype(dtype)
    if is_float(own):
        return working_dtype(own), own
    wide = DataType.DT_UINT64 if is_unsigned(own) else DataType.DT_INT64
    return wide, wide if dtype is None else own


def _reduce(function: str, x: Tile, dtype: DataType, dim: Dims, keepdim: bool) -> Tile:
    """Reduces in ``dtype``."""
    axes = axes_of(x, dim)
    if function in ("min", "max") and any(is_constant(x.shape[axis], 0) for axis in axes):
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


def _total(function: str, x: Tile, dim: Dims, keepdim: bool, dtype: object) -> Tile:
    working, result = total_dtypes(x, dtype)
    return in_dtype(_reduce(function, x, working, dim, keepdim), result)


@numpy_keywords
def sum(x: object, dim: Dims = None, keepdim: bool = False, *, dtype: object = None) -> Tile:
    """The sum. Floats add up in fp32 or better and round once; integers give int64, or uint64."""
    return _total("add", as_tile(x, "the operand of ft.sum"), dim, keepdim, dtype)


@numpy_keywords
def prod(x: object, dim: Dims = None, keepdim: bool = False, *, dtype: object = None) -> Tile:
    """The product, in the dtypes of ``ft.sum``."""
    return _total("mul", as_tile(x, "the operand of ft.prod"), dim, keepdim, dtype)


def mean_dtype(x: Tile, dtype: object) -> DataType:
    return (
        as_dtype(dtype) if dtype is not None else x.dtype if is_float(x.dtype) else DataType.DT_FP32
    )


@numpy_keywords
def mean(x: object, dim: Dims = None, keepdim: bool = False, *, dtype: object = None) -> Tile:
    """The mean, taken in fp32 or better. That of integers is fp32."""
    tile = as_tile(x, "the operand of ft.mean")
    count, result = (
        math.prod(tile.shape[axis] for axis in axes_of(tile, dim)),
        mean_dtype(tile, dtype),
    )
    return in_dtype(_reduce("add", tile, working_dtype(result), dim, keepdim) / count, result)


def _extreme(function: str, x: object, dim: Dims, keepdim: bool) -> Tile:
    tile = as_tile(x, f"the operand of ft.a{function}")
    dtype = working_dtype(tile.dtype) if is_float(tile.dtype) else tile.dtype
    return in_dtype(_reduce(function, tile, dtype, dim, keepdim), tile.dtype)


@numpy_keywords
def amax(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The greatest element. A NaN wins."""
    return _extreme("max", x, dim, keepdim)


@numpy_keywords
def amin(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The least element. A NaN wins."""
    return _extreme("min", x, dim, keepdim)


def _position(function: str, x: object, dim: Dims, keepdim: bool) -> Tile:
    tile = as_tile(x, f"the operand of ft.arg{function}")
    axes = axes_of(tile, dim)
    if is_half(tile.dtype):
        # Both readings below must see the same roundings.
        computed, tile = tile, backend().empty(tile.shape, tile.dtype)
        tile.move(computed)
    position = backend().integers(0, ())
    for axis in axes:
        along = backend().integers(0, (tile.shape[axis],))
        along = along[(slice(None),) + (None,) * (tile.ndim - 1 - axis)]
        position = along if axis == axes[0] else position * tile.shape[axis] + along
    wins = tile == _extreme(function, tile, axes, keepdim=True)
    if is_float(tile.dtype):
        wins = wins | (tile != tile)
    return amin(where(wins, position, 2**63 - 1), axes, keepdim)


@numpy_keywords
def argmax(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """The int64 position of the first greatest element, or of the first NaN. Over several
    axes it counts in row-major order."""
    return _position("max", x, dim, keepdim)


@numpy_keywords
def argmin(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """As ``ft.argmax``, for the least element."""
    return _position("min", x, dim, keepdim)
