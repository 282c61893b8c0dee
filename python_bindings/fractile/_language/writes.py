"""``t[...] = x``."""

from __future__ import annotations

from fractile._language import tile as tiles
from fractile._language.backend import backend
from fractile._language.elementwise import apply, require_fit
from fractile._language.promotion import as_term, dtype_of, is_number
from fractile._language.sizes import can_broadcast
from fractile._types.dtypes import is_float, name_of
from fractile._types.errors import OperandError


def require_writable(dest: tiles.Tile) -> None:
    if dest._why_read_only:
        raise OperandError._at(
            f"this tile is {dest._why_read_only}, and cannot be written",
            "Assign to the tensor itself, or to a tile from ft.zeros.",
        )


def as_written(value: object, dest: tiles.Tile, shape: tiles.Shape) -> tiles.Tile:
    """``value`` in that shape, and in a dtype that a move converts to ``dest``'s."""
    source = as_term(value, "the value written", beside=[dest])
    with backend().checking():
        require_fit(source, dest.dtype)
    if not isinstance(source, tiles.Tile) or (is_number(source) and is_float(dest.dtype)):
        source = apply("copy", [(source, dest.dtype)], dest.dtype, shape)
    if is_float(dtype_of(source)) != is_float(dest.dtype):
        raise OperandError._at(
            f"cannot write {name_of(source.dtype)} to {name_of(dest.dtype)}; a write converts "
            "only within floats or within integers",
            f"Convert it first: ft.cast(x, {dest.dtype!r}).",
        )
    if not can_broadcast(source.shape, shape):
        raise OperandError._at(
            f"cannot write shape {tiles.show(source.shape)} to shape {tiles.show(shape)}"
        )
    return backend().broadcast(source, shape)


def move(value: object, dest: tiles.Tile) -> None:
    require_writable(dest)
    backend().move(as_written(value, dest, dest.shape), dest)
