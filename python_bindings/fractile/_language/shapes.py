"""The ops that rearrange elements."""

import math
from collections.abc import Iterable

from fractile._language.backend import backend
from fractile._language.creation import new_shape
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size, require_equal
from fractile._language.keywords import numpy_keywords
from fractile._language.promotion import promote
from fractile._language.sizes import (
    Dims,
    as_axes,
    as_axis,
    as_shape,
    can_broadcast,
    differ,
    is_constant,
    is_one,
)
from fractile._language.tile import Shape, Tile, as_tile, show
from fractile._types.dtypes import DataType
from fractile._types.errors import OperandError

# An offset has a term for each run-time size before it, so more parts are joined in groups.
_MOST_OFFSETS = 128


def transpose(x: object, dim0: int, dim1: int) -> Tile:
    """The view with two axes swapped."""
    tile = as_tile(x, "the operand of ft.transpose")
    order = list(range(tile.ndim))
    first, second = as_axis(dim0, tile.ndim), as_axis(dim1, tile.ndim)
    order[first], order[second] = second, first
    return backend().permute(tile, order)


def swapaxes(x: object, axis1: int, axis2: int) -> Tile:
    """The view with two axes swapped."""
    return transpose(x, axis1, axis2)


def permute(x: object, dims: Iterable[int]) -> Tile:
    """The view whose axis ``i`` is axis ``dims[i]`` of ``x``."""
    tile = as_tile(x, "the operand of ft.permute")
    order = as_axes(dims, tile.ndim)
    if len(order) != tile.ndim:
        raise OperandError._at(f"{dims!r} is no order of the axes of shape {show(tile.shape)}")
    return backend().permute(tile, order)


def moveaxis(x: object, source: int, destination: int) -> Tile:
    """The view with one axis in another place."""
    tile = as_tile(x, "the operand of moveaxis")
    order = list(range(tile.ndim))
    order.insert(as_axis(destination, tile.ndim), order.pop(as_axis(source, tile.ndim)))
    return tile if order == sorted(order) else backend().permute(tile, order)


def along(x: Tile, axis: int, entry: object) -> Tile:
    """``x`` with a subscript on one axis."""
    return x[(*[slice(None)] * axis, entry, ...)]


@numpy_keywords
def squeeze(x: object, dim: Dims = None) -> Tile:
    """The view without those axes of size 1, or without any."""
    tile = as_tile(x, "the operand of ft.squeeze")
    if dim is None and any(type(size) is not int for size in tile.shape):
        raise OperandError._at("a run-time size may be 1", "Name the axes to squeeze.")
    ones = [axis for axis, size in enumerate(tile.shape) if is_one(size)]
    axes = ones if dim is None else as_axes(dim, tile.ndim)
    for axis in axes:
        if differ(tile.shape[axis], 1):
            raise OperandError._at(f"axis {axis} of shape {show(tile.shape)} is not of size 1")
        require_equal(tile.shape[axis], 1, "cannot squeeze an axis of size {0}, which is not {1}")
    return tile[(*(0 if axis in axes else slice(None) for axis in range(tile.ndim)), ...)]


@numpy_keywords
def expand_dims(x: object, dim: int | Iterable[int]) -> Tile:
    """The view with new axes of size 1 in those places."""
    tile, dims = (
        as_tile(x, "the operand of ft.expand_dims"),
        dim if isinstance(dim, Iterable) else [dim],
    )
    rank = tile.ndim + len(dims := list(dims))
    axes = as_axes(dims, rank)
    return tile[(*(None if axis in axes else slice(None) for axis in range(rank)), ...)]


def flattened(x: Tile, dim: int | None) -> tuple[Tile, int]:
    """The tile and its axis. As in NumPy, no axis means all the elements in a row."""
    if dim is None or x.ndim == 0:
        return (x if x.ndim == 1 else reshape(x, (x.size,))), 0
    return x, as_axis(dim, x.ndim)


def _quotient(sizes: Shape, divisors: list[Size]) -> Size:
    """Cancels equal factors first, so that a run-time size leaves a compile-time quotient."""
    factors, left = list(sizes), []
    for divisor in divisors:
        same = [i for i, factor in enumerate(factors) if _are_same(factor, divisor)]
        if same:
            del factors[same[0]]
        else:
            left.append(divisor)
    return math.prod(factors) // math.prod(left)


def _are_same(a: Size, b: Size) -> bool:
    difference = a - b
    return isinstance(difference, int) and difference == 0


def reshape(x: object, shape: object) -> Tile:
    """The same elements in another shape, read-only. One size may be -1, for what is left."""
    tile, asked = as_tile(x, "the operand of ft.reshape"), as_shape(shape)
    problem = f"cannot reshape {show(tile.shape)} into {show(asked)}"
    given = [size for size in asked if not is_constant(size, -1)]
    if len(given) < len(asked) - 1:
        raise OperandError._at(f"{problem}: only one size may be -1")
    if len(given) < len(asked) and any(is_constant(size, 0) for size in given):
        raise OperandError._at(f"{problem}: beside a 0, -1 could be anything")
    sizes = new_shape([_quotient(tile.shape, given) if is_constant(s, -1) else s for s in asked])
    is_known = all(isinstance(size, int) for size in tile.shape + sizes)
    if is_known and math.prod(tile.shape) != math.prod(sizes):
        raise OperandError._at(f"{problem}: the numbers of elements differ")
    result = backend().reshape(tile, sizes)
    result._why_read_only, result._is_weak = "a reshape", tile._is_weak
    return result


def broadcast_to(x: object, shape: object) -> Tile:
    """A read-only view that repeats axes of size 1. A size of -1 stays as it is."""
    tile, asked = as_tile(x, "the operand of ft.broadcast_to"), list(as_shape(shape))
    for axis in range(-min(tile.ndim, len(asked)), 0):
        if is_constant(asked[axis], -1):
            asked[axis] = tile.shape[axis]
    sizes = new_shape(asked)
    if len(sizes) < tile.ndim or not can_broadcast(tile.shape, sizes):
        raise OperandError._at(
            f"cannot broadcast shape {show(tile.shape)} to {show(sizes)}",
            "Only a compile-time size of 1 broadcasts.",
        )
    stretched = backend().broadcast(tile, sizes)
    for own, size in zip(stretched.shape, sizes, strict=True):
        require_equal(own, size, "cannot broadcast an axis of size {0} to size {1}")
    result = stretched._alias(stretched._value, stretched.shape)
    result._why_read_only = "a broadcast"
    return result


def _parts(tiles: Iterable[object], op: str) -> list[Tile]:
    is_list = isinstance(tiles, Iterable) and not isinstance(tiles, Tile)
    given = list(tiles) if is_list else []
    parts = [as_tile(part, f"a part of {op}", beside=given) for part in given]
    if not parts:
        raise OperandError._at(f"{op} takes a list of one tile or more")
    return parts


def _disagree(shapes: list[Shape]) -> bool:
    """Whether shapes of one rank are unequal for sure."""
    known = ({n for n in sizes if isinstance(n, int)} for sizes in zip(*shapes, strict=True))
    return any(len(sizes) > 1 for sizes in known)


@numpy_keywords
def concatenate(tiles: Iterable[object], dim: int = 0) -> Tile:
    """A new tile of the parts, one after another along an axis."""
    parts = _parts(tiles, "ft.concatenate")
    axis, dtype = as_axis(dim, parts[0].ndim), promote(parts)
    shapes = [part.shape[:axis] + part.shape[axis + 1 :] for part in parts]
    if any(part.ndim != parts[0].ndim for part in parts) or _disagree(shapes):
        listed = ", ".join(show(part.shape) for part in parts)
        raise OperandError._at(f"cannot concatenate the shapes {listed} along axis {axis}")
    if sum(not isinstance(part.shape[axis], int) for part in parts) > _MOST_OFFSETS:
        groups = (parts[i : i + _MOST_OFFSETS] for i in range(0, len(parts), _MOST_OFFSETS))
        return concatenate([_joined(group, axis, dtype) for group in groups], axis)
    return _joined(parts, axis, dtype)


def _joined(parts: list[Tile], axis: int, dtype: DataType) -> Tile:
    columns = zip(*(part.shape[:axis] + part.shape[axis + 1 :] for part in parts), strict=True)
    shape = [min(sizes, key=lambda size: type(size) is not int) for sizes in columns]
    shape.insert(axis, sum(part.shape[axis] for part in parts))
    result = backend().empty(tuple(shape), dtype)
    start: Size = 0
    for part in parts:
        stop = start + part.shape[axis]
        room = result[(slice(None),) * axis + (slice(start, stop),)]
        backend().move(in_dtype(part, dtype), room)
        start = stop
    return result


@numpy_keywords
def stack(tiles: Iterable[object], dim: int = 0) -> Tile:
    """A new tile of parts of one shape, side by side along a new axis."""
    parts = _parts(tiles, "ft.stack")
    shapes = [part.shape for part in parts]
    if any(part.ndim != parts[0].ndim for part in parts) or _disagree(shapes):
        raise OperandError._at(f"cannot stack the shapes {', '.join(map(show, shapes))}")
    axis = as_axis(dim, parts[0].ndim + 1)
    return concatenate([part[(slice(None),) * axis + (None,)] for part in parts], axis)
