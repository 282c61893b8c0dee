"""``t[...]``."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np

from fractile import _core
from fractile._language import tile as tiles
from fractile._language import writes
from fractile._language.backend import Choices, backend
from fractile._language.elementwise import apply
from fractile._language.index import Size, require_equal
from fractile._language.sizes import as_size, broadcast_shapes, differ, is_one, is_size
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError


def _is_integer(entry: object) -> bool:
    return is_size(entry) and not isinstance(entry, bool)


def _gathers(entry: object) -> bool:
    return isinstance(entry, tiles.Tile | np.ndarray) and entry.ndim > 0


def _slice(entry: slice) -> slice:
    if entry.step is not None and type(as_size(entry.step, "a slice's step")) is not int:
        raise OperandError._at("a slice's step must be known at compile time")
    step = 1 if entry.step is None else int(entry.step)
    if step == 0:
        raise OperandError._at("a slice's step cannot be 0")
    start, stop = (
        None if bound is None else as_size(bound, "a slice bound", saturate=True)
        for bound in (entry.start, entry.stop)
    )
    return slice(start, stop, step)


def refuse_open_shape(what: str) -> NoReturn:
    raise OperandError._at(
        f"{what} gives a shape that depends on values",
        "Keep the shape with ft.where(mask, x, 0), write with `x[mask] = number`, or take a fixed "
        "count with ft.topk.",
    )


def _is_mask(entry: object) -> bool:
    return isinstance(entry, tiles.Tile) and entry.dtype is DataType.DT_BOOL


def _entry(entry: Any, size: Size) -> Any:
    if entry is None:
        return None
    if isinstance(entry, slice):
        return _slice(entry)
    if _is_integer(entry):
        return as_size(entry, "an index", saturate=True)
    if isinstance(entry, np.ndarray) and entry.dtype.kind in "iu":
        # Constants count from the end.
        is_late = entry < 0
        entry = tiles.as_tile(entry.astype(np.int64), "an index")
        return entry + tiles.as_tile(is_late, "an index") * size if is_late.any() else entry
    if not isinstance(entry, tiles.Tile):
        raise OperandError._at(
            f"a tile cannot be indexed with {type(entry).__name__}",
            "Use integers, slices, None, `...` and integer tiles.",
        )
    if _is_mask(entry):
        refuse_open_shape("reading by a mask")
    if is_float(entry.dtype):
        raise OperandError._at(
            f"a tile cannot be indexed with {name_of(entry.dtype)}", "Divide indices with `//`."
        )
    return entry


def _as_key(key: object) -> tuple[Any, ...]:
    """Lists become arrays, and a constant mask the indices that it holds."""
    entries: list[Any] = []
    for entry in key if isinstance(key, tuple) else (key,):
        if isinstance(entry, list | tuple | range) and all(
            isinstance(n, int | np.integer | list) for n in entry
        ):
            entry = np.array(entry, None if len(entry) else np.int64)
        if isinstance(entry, np.ndarray) and entry.dtype.kind == "b" and entry.ndim > 0:
            entries += entry.nonzero()
        else:
            entries.append(entry[()] if isinstance(entry, np.ndarray) else entry)
    return tuple(entries)


def _spelt_out(x: tiles.Tile, key: tuple[Any, ...]) -> list[Any]:
    dots = [i for i, entry in enumerate(key) if entry is ...]
    missing = x.ndim - sum(e.ndim if _is_mask(e) else e is not None and e is not ... for e in key)
    if len(dots) > 1:
        raise OperandError._at("a subscript has at most one `...`")
    if missing < 0:
        raise OperandError._at(f"too many indices for a tile of shape {tiles.show(x.shape)}")
    at = dots[0] if dots else len(key)
    return [*key[:at], *[slice(None)] * missing, *key[at + 1 :]]


def _expand(x: tiles.Tile, key: tuple[Any, ...]) -> list[Any]:
    """The entries of a subscript, checked, with ``...`` spelled out."""
    sizes = iter(x.shape)
    entries = [_entry(e, 0 if e is None else next(sizes, 0)) for e in _spelt_out(x, key)]
    rank = max((e.ndim for e in entries if _gathers(e)), default=0)
    rank += sum(not _gathers(e) and not _is_integer(e) for e in entries)
    if rank > _core.MAX_RANK:
        raise OperandError._at(f"a tile has at most {_core.MAX_RANK} axes, not {rank}")
    return entries


class _Selection(NamedTuple):
    """What integer tiles choose of a view."""

    source: tiles.Tile
    choices: Choices
    # Where NumPy puts each axis of what the back end gathers.
    order: list[int]


def _select(x: tiles.Tile, key: tuple[Any, ...]) -> _Selection:
    entries = _expand(x, key)
    kept = [entry for entry in entries if not _is_integer(entry)]
    given = {axis: entry for axis, entry in enumerate(kept) if _gathers(entry)}
    shape = broadcast_shapes(*(indices.shape for indices in given.values()))
    if shape is None:
        listed = " and ".join(tiles.show(indices.shape) for indices in given.values())
        raise OperandError._at(f"indices of the shapes {listed} do not broadcast")
    source = backend().subscript(x, [slice(None, None, 1) if _gathers(e) else e for e in entries])
    choices = Choices(shape, {axis: stretched(indices, shape) for axis, indices in given.items()})
    order = list(range(source.ndim - len(given) + len(shape)))
    # NumPy puts the gathered axes first if anything parts the indices.
    chosen = [i for i, entry in enumerate(key) if _is_integer(entry) or _gathers(entry)]
    if chosen[-1] - chosen[0] >= len(chosen):
        order.sort(key=lambda axis: not 0 <= axis - min(given) < len(shape))
    return _Selection(source, choices, order)


def stretched(indices: tiles.Tile, shape: tiles.Shape) -> tiles.Tile:
    """Broadcast, with the sizes checked."""
    result = backend().broadcast(indices, shape)
    for own, size in zip(result.shape, shape, strict=True):
        require_equal(own, size, "the sizes {0} and {1} differ on an axis of the indices")
    return result


def _permuted(x: tiles.Tile, order: list[int]) -> tiles.Tile:
    return x if order == sorted(order) else backend().permute(x, order)


def _apart(operand: tiles.Tile, dest: tiles.Tile) -> tiles.Tile:
    """It is read as it was before the writes. The compiler drops a copy that it does not need."""
    return +operand if operand.dtype is dest.dtype else operand


def _scatter(x: tiles.Tile, entries: tuple[Any, ...], value: object, adds: bool) -> None:
    writes.require_writable(x)
    entries = tuple(_apart(e, x) if isinstance(e, tiles.Tile) and e.ndim else e for e in entries)
    source, choices, order = _select(x, entries)
    shape = choices.shape_from(source.shape)
    value = _apart(value, x) if isinstance(value, tiles.Tile) and not value._is_number else value
    seen = tuple(shape[axis] for axis in order)
    values = stretched(writes.as_written(value, x, seen), seen)
    backend().scatter(
        _permuted(values, [order.index(axis) for axis in range(len(order))]), source, choices, adds
    )


def _write_masked(x: tiles.Tile, key: tuple[Any, ...], value: object, adds: bool) -> None:
    entries = _spelt_out(x, key)
    at, *others = (i for i, entry in enumerate(entries) if _gathers(entry) or _is_mask(entry))
    mask, later = entries[at], sum(not _is_integer(entry) for entry in entries[at + 1 :])
    own = value.shape if isinstance(value, tiles.Tile | np.ndarray) else ()
    if others or not all(map(is_one, own[: max(len(own) - later, 0)])):
        refuse_open_shape(
            "a mask beside other indices, or with a value for each element that it holds,"
        )
    entries[at : at + 1] = [slice(None)] * mask.ndim
    part = read(x, (*entries, ...))
    covered = part.shape[part.ndim - later - mask.ndim : part.ndim - later]
    if any(map(differ, mask.shape, covered)):
        raise OperandError._at(
            f"a mask of shape {tiles.show(mask.shape)} does not fit axes of shape "
            f"{tiles.show(covered)}"
        )
    values = writes.as_written(value, part, part.shape)
    terms = [
        (mask[(..., *[None] * later)], mask.dtype),
        (part + values if adds else values, part.dtype),
        (part, part.dtype),
    ]
    writes.move(apply("select", terms, part.dtype), part)


def write(x: tiles.Tile, key: object, value: object, adds: bool = False) -> None:
    entries = _as_key(key)
    if any(map(_is_mask, entries)):
        _write_masked(x, entries, value, adds)
    elif any(map(_gathers, entries)):
        _scatter(x, entries, value, adds)
    else:
        part = backend().subscript(x, _expand(x, entries))
        writes.move(part + value if adds else value, part)


def read(x: tiles.Tile, key: object) -> tiles.Tile:
    entries = _as_key(key)
    if any(map(_gathers, entries)):
        source, choices, order = _select(x, entries)
        return _permuted(backend().gather(source, choices), order)
    part = backend().subscript(x, _expand(x, entries))
    if len(entries) != x.ndim or not all(map(_is_integer, entries)):
        return part
    # NumPy gives a scalar here, not a view.
    value = backend().apply("copy", [(part, part.dtype)], (), part.dtype)
    value._why_read_only, value._is_computed = "a value read from a tensor", True
    value._is_weak = x._is_weak
    return value
