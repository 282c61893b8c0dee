"""Local tiles."""

import math
import numbers
from typing import Any

from fractile._language import index
from fractile._language.backend import backend
from fractile._language.elementwise import apply, apply_in, cast, in_dtype, require_fit
from fractile._language.index import Size
from fractile._language.promotion import as_term, own_dtype
from fractile._language.sizes import as_shape, as_size, can_broadcast, is_one, is_size
from fractile._language.tile import Shape, Tile, as_tile, show
from fractile._types.dtypes import DataType, as_dtype, working_dtype
from fractile._types.errors import OperandError
from fractile._types.storage import Format, Storage, channel_axis, takes_rank, usual_c0


def new_shape(shape: object) -> Shape:
    sizes = as_shape(shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise OperandError._at(f"the shape {show(sizes)} has a negative size")
    if math.prod(size for size in sizes if isinstance(size, int)) > 2**56:
        raise OperandError._at(f"the shape {show(sizes)} has over 2**56 elements")
    return sizes


def full(shape: object, value: object, dtype: object = None) -> Tile:
    """A tile of one value, which may be known only at run time."""
    backend("ft.full")
    sizes, term = new_shape(shape), as_term(value, "the value of ft.full")
    if isinstance(term, Tile) and not can_broadcast(term.shape, sizes):
        raise OperandError._at(f"cannot fill shape {show(sizes)} with shape {show(term.shape)}")
    wanted = own_dtype(term) if dtype is None else as_dtype(dtype)
    with backend().checking():
        require_fit(term, wanted)
    filled = apply("copy", [(term, wanted)], wanted, sizes)
    filled._is_computed = False
    return filled


def zeros(shape: object, dtype: object = DataType.DT_FP32) -> Tile:
    """A tile of zeros."""
    backend("ft.zeros")
    return full(shape, 0, dtype)


def ones(shape: object, dtype: object = DataType.DT_FP32) -> Tile:
    """A tile of ones."""
    backend("ft.ones")
    return full(shape, 1, dtype)


def empty(shape: object, dtype: object = DataType.DT_FP32) -> Tile:
    """A tile with undefined contents."""
    return backend("ft.empty").empty(new_shape(shape), as_dtype(dtype))


def full_like(t: object, fill_value: object, dtype: object = None, *, shape: object = None) -> Tile:
    """A tile of one value, with the shape and dtype of ``t``."""
    like = as_tile(t, "the operand of ft.full_like")
    return full(
        like.shape if shape is None else shape, fill_value, like.dtype if dtype is None else dtype
    )


def zeros_like(t: object, dtype: object = None, *, shape: object = None) -> Tile:
    """Zeros, with the shape and dtype of ``t``."""
    return full_like(t, 0, dtype, shape=shape)


def ones_like(t: object, dtype: object = None, *, shape: object = None) -> Tile:
    """Ones, with the shape and dtype of ``t``."""
    return full_like(t, 1, dtype, shape=shape)


def arange(start: object, stop: object = None, step: object = 1, dtype: object = None) -> Tile:
    """The numbers of ``range``, in int64. Compile-time floats give NumPy's, in fp32."""
    active = backend("ft.arange")
    if stop is None:
        start, stop = 0, start
    given: list[Any] = [start, stop, step]
    if all(isinstance(n, numbers.Real) for n in given) and not all(map(is_size, given)) and step:
        count = max(math.ceil((given[1] - given[0]) / given[2]), 0)
        wanted = DataType.DT_FP32 if dtype is None else as_dtype(dtype)
        return cast(cast(arange(count), working_dtype(wanted)) * step + start, wanted)
    first, last, pace = (as_size(n, "a bound or the step of ft.arange") for n in given)
    if index.bounds(pace) == (0, 0):
        raise OperandError._at("the step of ft.arange cannot be 0")
    if is_one(pace):
        integers = active.integers(first, (index.maximum(last - first, 0),))
        result = apply_in(DataType.DT_INT64, "copy", integers)
    else:
        result = active.integers(0, (index.range_length(first, last, pace),)) * pace + first
    return result if dtype is None else in_dtype(result, as_dtype(dtype))


def diagonals(rows: Size, columns: Size) -> tuple[Tile, Tile]:
    """The row and the column of each element, in 32 bits where those are enough."""
    is_small = max(index.bounds(rows)[1], index.bounds(columns)[1]) < 2**30
    dtype = DataType.DT_INT32 if is_small else DataType.DT_INT64
    return arange(rows, dtype=dtype)[:, None], arange(columns, dtype=dtype)


def as_diagonal(k: object, rows: Size, columns: Size) -> Size:
    """All the diagonals beyond a corner are alike."""
    return index.minimum(index.maximum(as_size(k, "the diagonal k", saturate=True), -rows), columns)


def eye(N: object, M: object = None, k: object = 0, dtype: object = DataType.DT_FP32) -> Tile:
    """Ones on the ``k``th diagonal above the main one, and zeros elsewhere."""
    backend("ft.eye")
    shape = new_shape((N, N if M is None else M))
    row, column = diagonals(*shape)
    return cast(row + as_diagonal(k, *shape) == column, dtype)


def empty_like(t: object, shape: object = None, dtype: object = None) -> Tile:
    """A tile with undefined contents, in the format and memory order of ``t``."""
    active, like = backend("ft.empty_like"), as_tile(t, "the operand of ft.empty_like")
    sizes = like.shape if shape is None else new_shape(shape)
    wanted = like.dtype if dtype is None else as_dtype(dtype)
    if like.format is not Format.ND and takes_rank(like.format, len(sizes)):
        # A result takes the C0 of its own dtype.
        c0 = like._blocks[channel_axis(like.format, len(like._blocks))]
        if wanted is like.dtype and c0 > 1:
            storage = Storage.blocked(like.format, len(sizes), c0, rows=like._blocks[-2])
        else:
            storage = Storage.blocked(like.format, len(sizes), usual_c0(like.format, wanted))
        return active.empty(sizes, wanted, storage)
    if len(sizes) != like.ndim or like.format is not Format.ND:
        return active.empty(sizes, wanted)
    pitches = active.pitches(like)
    movable = [axis for axis, size in enumerate(like.shape) if pitches[axis] and not is_one(size)]
    return active.empty(sizes, wanted, Storage.by_pitch(pitches, movable))
