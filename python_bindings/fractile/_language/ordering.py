"""``ft.sort``, ``ft.argsort`` and ``ft.topk``.

The one primitive sorts signed integers. So each element becomes a *key* of the same order, and a
key of 32 bits is packed above its position, which makes the order stable.
"""

import math

from fractile._language import networks, reductions
from fractile._language.backend import backend
from fractile._language.creation import arange
from fractile._language.elementwise import bitcast, cast, in_dtype
from fractile._language.functions import isnan, minimum, where
from fractile._language.index import bounds, require
from fractile._language.keywords import numpy_keywords
from fractile._language.lookups import take_along_axis
from fractile._language.shapes import concatenate, flattened, moveaxis, reshape
from fractile._language.sizes import as_size
from fractile._language.tile import Tile, as_tile
from fractile._types.dtypes import DataType, is_float, is_unsigned, width_of, working_dtype
from fractile._types.errors import OperandError

_INT32, _INT64 = DataType.DT_INT32, DataType.DT_INT64
_LOW_BITS = 2**32 - 1
# So few are found one after another.
_MOST_IN_TURN = 3


def _key_dtype(dtype: DataType) -> DataType:
    return _INT64 if width_of(dtype) == 8 else _INT32


def _greatest(dtype: DataType) -> int:
    return (1 << (8 * width_of(dtype) - 1)) - 1


def _turn_negatives(bits: Tile) -> Tile:
    """A negative float grows as its bits fall. Doing this twice undoes it."""
    turned: Tile = bits ^ (bits >> (8 * width_of(bits.dtype) - 1) & _greatest(bits.dtype))
    return turned


def _keys(x: Tile, zeros_tie: bool = True) -> Tile:
    """Every NaN has the greatest."""
    dtype = _key_dtype(x.dtype)
    if is_float(x.dtype):
        wide = in_dtype(x, working_dtype(x.dtype))
        bits = bitcast(wide + 0.0 if zeros_tie else wide, dtype)
        return where(isnan(wide), _greatest(dtype), _turn_negatives(bits))
    keys = cast(x, dtype)
    return keys ^ ~_greatest(dtype) if is_unsigned(x.dtype) and width_of(x.dtype) >= 4 else keys


def _values(keys: Tile, dtype: DataType) -> Tile:
    if is_float(dtype):
        return in_dtype(bitcast(_turn_negatives(keys), working_dtype(dtype)), dtype)
    return cast(
        keys ^ ~_greatest(keys.dtype) if is_unsigned(dtype) and width_of(dtype) >= 4 else keys,
        dtype,
    )


def _sorted(keys: Tile) -> Tile:
    return networks.sort(keys) if backend().target_kind == "cube" else backend().sort(keys)


def _packed(keys: Tile, positions: Tile | None = None) -> Tile:
    if bounds(count := keys.shape[-1])[1] > _LOW_BITS:
        require(
            count <= _LOW_BITS,
            "cannot order {0} elements, which is 2**32 or more",
            count,
            fault="shape",
        )
    packed: Tile = cast(keys, _INT64) << 32 | (arange(count) if positions is None else positions)
    return packed


def _positions(packed: Tile, count: object) -> Tile:
    """Where the count is known, the bound spares a gather its check."""
    positions: Tile = packed & _LOW_BITS
    return minimum(positions, max(count - 1, 0)) if type(count) is int else positions


def _order(keys: Tile) -> Tile:
    """Keys of 64 bits are sorted by their low halves, and then by their high ones."""
    if keys.dtype is _INT32:
        return _positions(_sorted(_packed(keys)), keys.shape[-1])
    first = _order(cast(keys, _INT32) ^ ~_greatest(_INT32))
    return take_along_axis(first, _order(cast(take_along_axis(keys, first, -1) >> 32, _INT32)), -1)


def _last(x: object, dim: int | None, what: str) -> tuple[Tile, int]:
    tile, axis = flattened(as_tile(x, f"the operand of ft.{what}"), dim)
    return moveaxis(tile, axis, -1), axis


@numpy_keywords
def sort(
    x: object, dim: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Tile:
    """A new tile in rising order along an axis, with NaN last. Any ``kind`` gives the same."""
    rows, axis = _last(x, dim, "sort")
    if backend().follows_rules:
        return moveaxis(take_along_axis(rows, _order(_keys(rows)), -1), -1, axis)
    return moveaxis(_values(_sorted(_keys(rows, zeros_tie=False)), rows.dtype), -1, axis)


@numpy_keywords
def argsort(
    x: object, dim: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Tile:
    """The int64 positions in the order of ``ft.sort``. Equal elements always keep their order."""
    rows, axis = _last(x, dim, "argsort")
    return moveaxis(_order(_keys(rows)), -1, axis)


def _least_packed(packed: Tile, count: int) -> Tile:
    if not 0 < count <= _MOST_IN_TURN:
        return _sorted(packed)[..., :count]
    found = [reductions.amin(packed, -1, keepdim=True)]
    while len(found) < count:
        found.append(
            reductions.amin(where(packed > found[-1], packed, _greatest(_INT64)), -1, keepdim=True)
        )
    return found[0] if count == 1 else concatenate(found, -1)


def _first(x: Tile, count: int, largest: bool) -> Tile:
    """The packed keys of the first so many. They lie in the runs of a row whose own first
    elements come first, so only those runs are sorted."""

    def keys_of(part: Tile) -> Tile:
        return ~_keys(part) if largest else _keys(part)

    size = x.shape[-1]
    if type(size) is not int or count == 0 or size < 32 * count or size < 128:
        return _least_packed(_packed(keys_of(x)), count)
    width = min(max(1 << int(math.log2(size / count) / 2), 8), 32)
    runs = reshape(x[..., : size // width * width], (*x.shape[:-1], size // width, width))
    leaders = _first(reductions.amin(keys_of(runs), -1), count, largest=False)
    chosen = _positions(leaders, size // width)[..., None]
    packed = _packed(keys_of(take_along_axis(runs, chosen, -2)), chosen * width + arange(width))
    parts = [reshape(packed, (*x.shape[:-1], count * width))]
    if rest := size % width:
        parts.append(_packed(keys_of(x[..., size - rest :]), arange(size - rest, size)))
    return _least_packed(concatenate(parts, -1) if rest else parts[0], count)


@numpy_keywords
def topk(x: object, k: object, dim: int = -1, largest: bool = True) -> tuple[Tile, Tile]:
    """The ``k`` greatest or least elements along an axis, in order, and their int64 positions.

    Of equal elements the first comes first, and a NaN is the greatest.
    """
    (rows, axis), count = _last(x, dim, "topk"), as_size(k, "k")
    size = rows.shape[-1]
    problem = "k is {0}, and must be from 0 to the axis's size, {1}"
    if type(count) is int and not 0 <= count <= bounds(size)[1]:
        raise OperandError._at(problem.format(count, size))
    require((count >= 0) & (count <= size), problem, count, size, fault="shape")
    if type(count) is not int or _key_dtype(rows.dtype) is _INT64:
        positions = +_order(~_keys(rows) if largest else _keys(rows))[..., :count]
        values = take_along_axis(rows, positions, -1)
    else:
        first = _first(rows, count, largest)
        keys = cast(first >> 32, _INT32)
        values, positions = _values(~keys if largest else keys, rows.dtype), _positions(first, size)
        values = take_along_axis(rows, positions, -1) if backend().follows_rules else values
    if type(count) is int and type(size) is not int:
        values, positions = (
            +reshape(each, (*rows.shape[:-1], count)) for each in (values, positions)
        )
    return moveaxis(values, -1, axis), moveaxis(positions, -1, axis)
