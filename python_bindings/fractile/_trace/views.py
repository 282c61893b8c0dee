"""Subscripts, transposes and broadcasts: each is one ``tile.view``."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import NamedTuple

from fractile import _core
from fractile._errors import OperandError
from fractile._trace import index
from fractile._trace import tile as tiles
from fractile._trace.builder import current_trace
from fractile._trace.index import Index, Size, as_size, bounds, folded, maximum, minimum


class Walk(NamedTuple):
    """Where a view starts on one axis of its source, and which of its own axes moves along it."""

    offset: Size = 0
    axis: int | None = None
    step: int = 1


def _listed(sizes: Sequence[Size]) -> str:
    return f"[{', '.join(str(s) if isinstance(s, int) else index.emit(s) for s in sizes)}]"


def _view(source: tiles.Tile, walks: Sequence[Walk], shape: tiles.Shape) -> tiles.Tile:
    if len(shape) > _core.MAX_RANK:
        raise OperandError._at(f"a tile has at most {_core.MAX_RANK} axes, not {len(shape)}")
    dims = [f"d{axis}" for axis in range(len(shape))]
    results = [
        "0" if axis is None else dims[axis] + (f" * {step}" if step != 1 else "")
        for _, axis, step in walks
    ]
    by = "" if results == dims else f" by ({', '.join(dims)}) -> ({', '.join(results)})"
    value = current_trace("a tile").define(
        f"tile.view {source._name}{_listed([walk.offset for walk in walks])} {_listed(shape)}{by}"
        f" : {source._type} -> {tiles.tile_type(shape, source.dtype)}"
    )
    return tiles.Tile(value, shape, source.dtype, source.format, source._writable)


def permute(source: tiles.Tile, order: Sequence[int]) -> tiles.Tile:
    """The view whose axis ``i`` is axis ``order[i]`` of the source."""
    walks = [Walk(axis=order.index(axis)) for axis in range(source.ndim)]
    return _view(source, walks, tuple(source.shape[axis] for axis in order))


def is_one(size: Size) -> bool:
    return isinstance(size, int) and size == 1


def differ(a: Size, b: Size) -> bool:
    """Whether the sizes are unequal for sure. Others are compared at run time."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def broadcast_shapes(a: tiles.Shape, b: tiles.Shape) -> tiles.Shape | None:
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True))
    if any(differ(x, y) and not is_one(x) and not is_one(y) for x, y in pairs):
        return None
    return tuple(y if is_one(x) else x for x, y in pairs)


def broadcast(source: tiles.Tile, shape: tiles.Shape) -> tiles.Tile | None:
    """Stretches axes of size 1, and adds or drops leading ones. None if that cannot fit.

    Other axes keep their own sizes, for the op that uses the view to check.
    """
    shift = len(shape) - source.ndim
    sizes = list(shape)
    walks = []
    for axis, size in enumerate(source.shape, start=shift):
        if is_one(size) and (axis < 0 or not is_one(shape[axis])):
            walks.append(Walk())
        elif axis < 0 or differ(size, shape[axis]):
            return None
        else:
            walks.append(Walk(axis=axis))
            sizes[axis] = size
    is_same = shift == 0 and all(walk.axis is not None for walk in walks)
    return source if is_same else _view(source, walks, tuple(sizes))


def _is_integer(entry: object) -> bool:
    return isinstance(entry, Index | numbers.Integral) and not isinstance(entry, bool)


def _entries(key: object) -> tuple[object, ...]:
    return key if isinstance(key, tuple) else (key,)


def picks_element(source: tiles.Tile, key: object) -> bool:
    """Whether NumPy would give a scalar, not a view."""
    return len(_entries(key)) == source.ndim and all(map(_is_integer, _entries(key)))


def _expand(key: object, source: tiles.Tile) -> list[object]:
    """The entries of a subscript, with ``...`` spelled out."""
    entries = list(_entries(key))
    dots = [i for i, entry in enumerate(entries) if entry is ...]
    missing = source.ndim - sum(entry is not None and entry is not ... for entry in entries)
    if len(dots) > 1:
        raise OperandError._at("a subscript has at most one `...`")
    if missing < 0:
        raise OperandError._at(f"too many indices for a tile of shape {tiles.show(source.shape)}")
    at = dots[0] if dots else len(entries)
    return entries[:at] + [slice(None)] * missing + entries[at + 1 :]


def _integer(entry: Size, size: Size) -> Size:
    if isinstance(entry, Index):
        return entry
    if not -bounds(size)[1] <= entry < bounds(size)[1]:
        raise OperandError._at(
            f"index {entry} is out of range for an axis of size {bounds(size)[1]}"
        )
    return entry + size if entry < 0 else entry


def _bound(bound: object, size: Size) -> Size:
    """A slice's start or stop, counted from the front but not clamped."""
    value = as_size(bound, "a slice bound")
    if isinstance(value, int):
        most = bounds(size)[1] + 1
        return min(value, most) if value >= 0 else size + max(value, -most)
    if bounds(value)[0] < 0:
        message = "the slice bound {0} is negative; only constants count from the end"
        index.require(value >= 0, message, value)
    return value


def _slice(entry: slice, size: Size) -> tuple[Size, Size, int]:
    """The offset, length and step of a slice. The offset of an empty one may be anything."""
    if isinstance(entry.step, Index):
        raise OperandError._at("a slice's step must be known at compile time")
    step = 1 if entry.step is None else int(as_size(entry.step, "a slice's step"))
    if step == 0:
        raise OperandError._at("a slice's step cannot be 0")
    # A step past the end is as good as any longer one.
    most = max(bounds(size)[1], 1)
    step = max(-most, min(step, most))

    def bound(value: object, default: Size, floor: int) -> Size:
        if value is None:
            return default
        counted = _bound(value, size)
        return counted if isinstance(value, Index) else maximum(counted, floor)

    if step > 0:
        start, stop = bound(entry.start, 0, 0), bound(entry.stop, size, 0)
        span = minimum(stop - start, size - start)
    else:
        start = minimum(bound(entry.start, size - 1, -1), size - 1)
        span = start - bound(entry.stop, -1, -1)
    return start, folded(index.range_length(0, span, abs(step))), step


def subscript(source: tiles.Tile, key: object) -> tiles.Tile:
    walks: list[Walk] = []
    shape: list[Size] = []
    for entry in _expand(key, source):
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            offset, length, step = _slice(entry, source.shape[len(walks)])
            walks.append(Walk(offset, len(shape), step))
            shape.append(length)
        elif _is_integer(entry):
            walks.append(Walk(_integer(as_size(entry, "an index"), source.shape[len(walks)])))
        else:
            raise OperandError._at(
                f"a tile cannot be indexed with {type(entry).__name__}",
                "Use integers, slices, None and `...`.",
            )
    return _view(source, walks, tuple(shape))
