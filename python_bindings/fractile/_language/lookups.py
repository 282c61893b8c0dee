"""Reading and adding by index, as functions."""

from typing import Any

import numpy as np

from fractile._language import subscripts
from fractile._language.backend import Choices, backend
from fractile._language.control import when
from fractile._language.creation import full
from fractile._language.elementwise import cast
from fractile._language.functions import clip, where
from fractile._language.keywords import numpy_keywords
from fractile._language.promotion import as_term
from fractile._language.shapes import along, broadcast_to, flattened
from fractile._language.sizes import broadcast_shapes, is_one
from fractile._language.tile import Tile, as_tile, show
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError


def _require_integers(indices: Tile) -> Tile:
    if is_float(indices.dtype) or indices.dtype is DataType.DT_BOOL:
        raise OperandError._at(f"indices must be integers, not {name_of(indices.dtype)}")
    return indices


@numpy_keywords
def take(x: object, indices: Any, dim: int | None = 0, fill_value: object = None) -> Tile:
    """The slices at some indices along an axis. ``fill_value`` stands for each that is out of
    range, or negative."""
    tile, axis = flattened(as_tile(x, "the operand of ft.take", beside=[indices]), dim)
    if fill_value is None:
        taken = along(tile, axis, indices)
        is_view = not isinstance(indices, list | tuple) and getattr(indices, "ndim", 0) == 0
        return +taken if is_view else taken
    given = as_term(
        np.array(indices) if isinstance(indices, list | tuple) else indices, "the indices"
    )
    at = cast(_require_integers(given) if isinstance(given, Tile) else given, DataType.DT_INT64)
    size, after = tile.shape[axis], tile.shape[axis + 1 :]
    is_inside = ((at >= 0) & (at < size))[(..., *[None] * len(after))]
    filling = full((), fill_value, tile.dtype)

    def taken_or_filled() -> Tile:
        return where(is_inside, along(tile, axis, clip(at, 0, size - 1)), filling)

    if type(size) is int and size > 0:
        return taken_or_filled()
    result = full((*tile.shape[:axis], *at.shape, *after), filling)
    when(size > 0)(lambda: result.move(taken_or_filled()))
    return result


@numpy_keywords
def take_along_axis(x: object, indices: Any, dim: int | None = -1) -> Tile:
    """For each index, the element of its own row along an axis. The other axes broadcast."""
    tile, axis = flattened(as_tile(x, "the operand of ft.take_along_axis", beside=[indices]), dim)
    if isinstance(indices, np.ndarray) and indices.dtype.kind == "i":
        indices = (
            as_tile(indices, "the indices") + as_tile(indices < 0, "the indices") * tile.shape[axis]
        )
    at = _require_integers(as_tile(indices, "the indices of ft.take_along_axis"))
    shape = broadcast_shapes((*tile.shape[:axis], 1, *tile.shape[axis + 1 :]), at.shape)
    if shape is None or at.ndim != tile.ndim:
        raise OperandError._at(
            f"indices of shape {show(at.shape)} do not go along axis {axis} of "
            f"shape {show(tile.shape)}",
            "Both have as many axes, and the other axes broadcast.",
        )
    source = broadcast_to(tile, (*shape[:axis], tile.shape[axis], *shape[axis + 1 :]))
    # Along the last axes that the indices lack, whole slices are taken.
    rank = 1 + max(own for own in range(at.ndim) if own <= axis or not is_one(at.shape[own]))
    at = subscripts.stretched(at[(..., *[0] * (at.ndim - rank))], shape[:rank])
    return backend().gather(
        source, Choices(shape[:rank], {own: at if own == axis else own for own in range(rank)})
    )


def add_at(x: object, indices: object, y: object) -> None:
    """``x[indices] += y``, in order, where a repeated index adds each time."""
    subscripts.write(as_tile(x, "the first operand of ft.add_at"), indices, y, adds=True)
