"""Local tiles."""

import math

from fractile._language import index
from fractile._language.backend import backend
from fractile._language.elementwise import apply, apply_in, require_fit
from fractile._language.promotion import as_term, dtype_of
from fractile._language.sizes import as_shape, as_size, can_broadcast, is_one
from fractile._language.tile import Shape, Tile, as_tile, show
from fractile._types.dtypes import DataType, as_dtype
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
    wanted = dtype_of(term) if dtype is None else as_dtype(dtype)
    with backend().checking():
        require_fit(term, wanted)
    filled = apply("copy", [(term, wanted)], wanted, sizes)
    filled._is_computed = False
    return filled


def zeros(shape: object, dtype: object = DataType.DT_FP32) -> Tile:
    """A tile of zeros."""
    backend("ft.zeros")
    return full(shape, 0, dtype)


def arange(n: object) -> Tile:
    """The int64 numbers from 0 up to ``n``."""
    count = index.maximum(as_size(n, "the length of ft.arange"), 0)
    return apply_in(DataType.DT_INT64, "copy", backend("ft.arange").integers(0, (count,)))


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
