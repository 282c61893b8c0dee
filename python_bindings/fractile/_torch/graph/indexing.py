"""Reading and writing by index. An index that is negative or too large is an error."""

from collections.abc import Sequence
from typing import Any

import fractile as ft
from fractile._language.tile import Tile
from fractile._torch.graph import rows, sizes, views
from fractile._torch.graph.nodes import Node, Op, Role, Shape, Size, make

# For each of the first axes its indices, or None for all of it.
Indices = Sequence[Node | None]


def _subscript(*indices: Tile | None) -> tuple[Any, ...]:
    return tuple(slice(None) if own is None else own for own in indices)


def _slice_subscript(x: Tile, values: Tile, axis: int, start: Any, step: int) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, slice(start, start + values.shape[axis] * step, step))


_INDEX = Op("index", Role.MOVE, lambda x, *indices: x[_subscript(*indices)])
_GATHER = Op("gather", Role.MOVE, ft.take_along_axis)
PUT, PUT_ADDING = (
    Op(name, Role.UPDATE, lambda x, values, *indices: _subscript(*indices))
    for name in ("put", "add_at")
)
_PUT_SLICE = Op("put_slice", Role.UPDATE, _slice_subscript)


def _are_neighbours(axes: list[int]) -> bool:
    return axes[-1] - axes[0] < len(axes)


def _chosen_shape(shape: Shape, indices: Indices) -> Shape:
    chosen = {axis: own for axis, own in enumerate(indices) if own}
    rest = [size for axis, size in enumerate(shape) if axis not in chosen]
    first = min(chosen) if _are_neighbours(list(chosen)) else 0
    return (*rest[:first], *sizes.broadcast(*(own.shape for own in chosen.values())), *rest[first:])


def _in_one_rank(indices: Indices) -> list[Node | None]:
    """An index without axes would be a number to the language, and make a view."""
    rank = max(1, *(own.ndim for own in indices if own))
    return [own and views.with_rank(own, rank) for own in indices]


def index(x: Node, indices: Indices) -> Node:
    shape, indices = _chosen_shape(x.shape, indices), _in_one_rank(indices)
    chosen = {axis: own for axis, own in enumerate(indices) if own}
    if len(chosen) == 1:
        return views.reshape(rows.take(x, *chosen.popitem()), shape)
    is_grid = _are_neighbours(list(chosen)) and all(
        own.ndim == len(chosen) and sizes.product(own.shape) == own.shape[i]
        for i, own in enumerate(chosen.values())
    )
    if not is_grid:
        taken = make(_INDEX, (x, *indices), _chosen_shape(x.shape, indices), x.dtype)
        return views.reshape(taken, shape)
    for i, (axis, own) in enumerate(chosen.items()):
        x = rows.take(x, axis, views.reshape(own, [own.shape[i]]))
    return x


def gather(x: Node, axis: int, indices: Node) -> Node:
    for own, size in enumerate(indices.shape):
        x = x if own == axis else views.narrow(x, own, 0, size)
    return make(_GATHER, (x, indices, axis), indices.shape, x.dtype)


def put(x: Node, indices: Indices, values: Node, adds: bool = False) -> Node:
    shape, indices = _chosen_shape(x.shape, indices), _in_one_rank(indices)
    values = views.reshape(values, values.shape[max(values.ndim - len(shape), 0) :])
    values = views.reshape(views.expand(values, shape), _chosen_shape(x.shape, indices))
    return make(PUT_ADDING if adds else PUT, (x, values, *indices), x.shape, x.dtype)


def put_slice(x: Node, values: Node, axis: int, start: Size, step: int = 1) -> Node:
    if (start, values.shape, step) == (0, x.shape, 1):
        return values
    if values.shape[axis] == 0:
        return x
    return make(_PUT_SLICE, (x, values, axis, start, step), x.shape, x.dtype)
