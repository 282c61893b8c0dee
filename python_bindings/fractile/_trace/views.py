"""Aliases: subscripts, transposes and broadcasts, each one ``tile.view``, and unfolds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fractile._language import index
from fractile._language.backend import Digit
from fractile._language.index import Index, Size, bounds, folded, maximum, minimum
from fractile._language.sizes import is_one, is_whole_axis
from fractile._language.tile import Shape, Tile
from fractile._trace.builder import current_trace
from fractile._trace.indices import emit_index
from fractile._trace.text import dynamic_sizes, name_in_ir, tile_type, type_in_ir
from fractile._types.errors import OperandError


class Walk(NamedTuple):
    """Where a view starts on one axis of its source, and which of its own axes moves along it."""

    offset: Size = 0
    axis: int | None = None
    step: int = 1


def _listed(sizes: Sequence[Size]) -> str:
    return f"[{', '.join(str(s) if isinstance(s, int) else emit_index(s) for s in sizes)}]"


def view(source: Tile, walks: Sequence[Walk], shape: Shape) -> Tile:
    dims = [f"d{axis}" for axis in range(len(shape))]
    results = [
        "0" if axis is None else dims[axis] + (f" * {step}" if step != 1 else "")
        for _, axis, step in walks
    ]
    by = "" if results == dims else f" by ({', '.join(dims)}) -> ({', '.join(results)})"
    offsets = _listed([walk.offset for walk in walks])
    value = current_trace("a tile").define(
        f"tile.view {name_in_ir(source)}{offsets} {_listed(shape)}{by}"
        f" : {type_in_ir(source)} -> {tile_type(shape, source.dtype)}"
    )
    pairs = zip(walks, pitches(source), strict=True)
    moving = {walk.axis: pitch * abs(walk.step) for walk, pitch in pairs}
    own = tuple(moving.get(axis, 0) for axis in range(len(shape)))
    return source._alias(value._replace(pitches=own), shape)


def unfold(
    source: Tile, offsets: Sequence[int], axes: Sequence[Sequence[Digit]], shape: Shape
) -> Tile:
    along, steps, counts = zip(*(digit for axis in axes for digit in axis), strict=True)
    arrays = {"groups": map(len, axes), "along": along, "steps": steps}
    fields = [f"{name} = array<i64: {', '.join(map(str, ns))}>" for name, ns in arrays.items()]
    sizes = dynamic_sizes(shape)
    value = current_trace("a tile").define(
        f"tile.unfold {name_in_ir(source)}{_listed(offsets)} digits {_listed(counts)}"
        f"{sizes and ' sizes' + sizes} {{{', '.join(fields)}}}"
        f" : {type_in_ir(source)} -> {tile_type(shape, source.dtype)}"
    )
    return Tile(value, shape, source.dtype)


def pitches_in(order: Sequence[int]) -> tuple[float, ...]:
    """Pitches for axes that are stored in this order, too far apart for a step to matter."""
    return tuple(2.0 ** (-60 * order.index(axis)) for axis in range(len(order)))


def pitches(x: Tile) -> Sequence[float]:
    return x._value.pitches or pitches_in(range(x.ndim))


def permute(source: Tile, order: Sequence[int]) -> Tile:
    """The view whose axis ``i`` is axis ``order[i]`` of the source."""
    walks = [Walk(axis=order.index(axis)) for axis in range(source.ndim)]
    return view(source, walks, tuple(source.shape[axis] for axis in order))


def broadcast(source: Tile, shape: Shape) -> Tile:
    """The axes that are not stretched keep their own sizes, for the op that uses them to check."""
    shift = len(shape) - source.ndim
    sizes = list(shape)
    walks = []
    for axis, size in enumerate(source.shape, start=shift):
        if is_one(size) and (axis < 0 or not is_one(shape[axis])):
            walks.append(Walk())
        else:
            walks.append(Walk(axis=axis))
            sizes[axis] = size
    is_same = shift == 0 and all(walk.axis is not None for walk in walks)
    return source if is_same else view(source, walks, tuple(sizes))


def _integer(entry: Size, size: Size) -> Size:
    if isinstance(entry, Index):
        return entry
    if not -bounds(size)[1] <= entry < bounds(size)[1]:
        raise OperandError._at(
            f"index {entry} is out of range for an axis of size {bounds(size)[1]}"
        )
    return entry + size if entry < 0 else entry


def _bound(value: Size, size: Size) -> Size:
    """A slice's start or stop, counted from the front but not clamped."""
    if isinstance(value, int):
        most = bounds(size)[1] + 1
        return min(value, most) if value >= 0 else size + max(value, -most)
    if bounds(value)[0] < 0:
        message = "the slice bound {0} is negative; only constants count from the end"
        index.require(value >= 0, message, value)
    return value


def _slice(entry: slice, size: Size) -> tuple[Size, Size, int]:
    """The offset, length and step of a slice. The offset of an empty one may be anything."""
    if entry.start is None and entry.stop is None and entry.step == 1:
        return 0, size, 1
    # A step past the end is as good as any longer one.
    most = max(bounds(size)[1], 1)
    step = max(-most, min(entry.step, most))

    def bound(value: Size | None, default: Size, floor: int) -> Size:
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


def subscript(source: Tile, entries: Sequence[Any]) -> Tile:
    walks: list[Walk] = []
    shape: list[Size] = []
    for entry in entries:
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            offset, length, step = _slice(entry, source.shape[len(walks)])
            walks.append(Walk(offset, len(shape), step))
            shape.append(length)
        else:
            walks.append(Walk(_integer(entry, source.shape[len(walks)])))
    # A returned argument comes back as itself, and a view of it does not.
    if all(map(is_whole_axis, entries)) and not source._value.name.startswith("%arg"):
        return source._alias(source._value, source.shape)
    return view(source, walks, tuple(shape))
