"""``t[...]``."""

from __future__ import annotations

from typing import Any

from fractile import _core
from fractile._language import tile as tiles
from fractile._language.backend import backend
from fractile._language.sizes import as_size, is_size
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError


def _is_integer(entry: object) -> bool:
    return is_size(entry) and not isinstance(entry, bool)


def _gathers(entry: object) -> bool:
    return isinstance(entry, tiles.Tile) and entry.ndim > 0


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


def _entry(entry: Any) -> Any:
    if entry is None:
        return None
    if isinstance(entry, slice):
        return _slice(entry)
    if _is_integer(entry):
        return as_size(entry, "an index", saturate=True)
    if not isinstance(entry, tiles.Tile):
        raise OperandError._at(
            f"a tile cannot be indexed with {type(entry).__name__}",
            "Use integers, slices, None, `...` and integer tiles.",
        )
    if is_float(entry.dtype) or entry.dtype is DataType.DT_BOOL:
        raise OperandError._at(
            f"a tile cannot be indexed with {name_of(entry.dtype)}",
            "Divide indices with `//`, and select by a mask with ft.where.",
        )
    return entry


def _expand(x: tiles.Tile, key: tuple[object, ...]) -> list[Any]:
    """The entries of a subscript, checked, with ``...`` spelled out."""
    dots = [i for i, entry in enumerate(key) if entry is ...]
    missing = x.ndim - sum(entry is not None and entry is not ... for entry in key)
    if len(dots) > 1:
        raise OperandError._at("a subscript has at most one `...`")
    if missing < 0:
        raise OperandError._at(f"too many indices for a tile of shape {tiles.show(x.shape)}")
    at = dots[0] if dots else len(key)
    entries = list(map(_entry, [*key[:at], *[slice(None)] * missing, *key[at + 1 :]]))
    rank = sum(e.ndim if _gathers(e) else not _is_integer(e) for e in entries)
    if rank > _core.MAX_RANK:
        raise OperandError._at(f"a tile has at most {_core.MAX_RANK} axes, not {rank}")
    return entries


def _gather(x: tiles.Tile, key: tuple[object, ...]) -> tiles.Tile:
    entries = _expand(x, key)
    at, *others = (i for i, entry in enumerate(entries) if _gathers(entry))
    if others:
        raise OperandError._at(
            "only one axis may take an integer tile", "Gather one axis, and then the other."
        )
    indices, entries[at] = entries[at], slice(None, None, 1)
    axis = sum(not _is_integer(entry) for entry in entries[:at])
    result = backend().gather(backend().subscript(x, entries), axis, indices)
    # NumPy puts the gathered axes first if anything parts them from an integer.
    chosen = [i for i, entry in enumerate(key) if _is_integer(entry) or _gathers(entry)]
    if chosen[-1] - chosen[0] < len(chosen):
        return result
    gathered = range(axis, axis + indices.ndim)
    order = [*gathered, *(i for i in range(result.ndim) if i not in gathered)]
    return backend().permute(result, order)


def view(x: tiles.Tile, key: object) -> tiles.Tile:
    entries = _expand(x, key if isinstance(key, tuple) else (key,))
    if any(map(_gathers, entries)):
        raise OperandError._at(
            "an integer tile can index only what is read",
            "Write in a loop: `for i in ft.loop(n): t[indices[i]] = x[i]`.",
        )
    return backend().subscript(x, entries)


def read(x: tiles.Tile, key: object) -> tiles.Tile:
    entries = key if isinstance(key, tuple) else (key,)
    if any(map(_gathers, entries)):
        return _gather(x, entries)
    part = view(x, entries)
    if len(entries) != x.ndim or not all(map(_is_integer, entries)):
        return part
    # NumPy gives a scalar here, not a view.
    value = backend().apply("copy", [(part, part.dtype)], (), part.dtype)
    value._why_read_only, value._is_computed = "a value read from a tensor", True
    return value
