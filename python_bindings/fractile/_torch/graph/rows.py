"""Ops that work along some axes, and keep the rank. Like maps, they go below views."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

import fractile as ft
from fractile._language.shapes import along, moveaxis
from fractile._language.tile import Tile
from fractile._torch.graph import maps, sizes, views
from fractile._torch.graph.nodes import Node, Op, Role, Shape, Size, make


def along_axes(
    op: Op,
    parts: Sequence[Node],
    axes: Sequence[int],
    lengths: Sequence[Size],
    dtype: torch.dtype,
    *rest: Any,
) -> Node:
    """The result has these lengths on those axes. The lowering takes the axes, then ``rest``, and
    last the parts."""
    leader = maps.leader_of(list(parts))

    def shape_of(before: Shape, own: Sequence[int], wanted: Iterable[Size]) -> Shape:
        changed = dict(zip(own, wanted, strict=True))
        return tuple(changed.get(axis, size) for axis, size in enumerate(before))

    shape = shape_of(leader.shape, axes, lengths)
    if leader.op is views.PERMUTE:
        order = leader.args[1]
        inner = [views.permute(x, views.inverse(order)) for x in parts]
        moved = [order[axis] for axis in axes]
        return views.permute(along_axes(op, inner, moved, lengths, dtype, *rest), order)
    if leader.op is views.RESHAPE and views.base_of(leader).role is not Role.LEAF:
        before = leader.operands[0].shape
        found: list[Any] = [sizes.same_axis(axis, leader.shape, before) for axis in axes]
        if None not in found:
            inner = [
                views.reshape(x, shape_of(before, found, (x.shape[axis] for axis in axes)))
                for x in parts
            ]
            return views.reshape(along_axes(op, inner, found, lengths, dtype, *rest), shape)
    return make(op, (tuple(axes), *rest, *parts), shape, dtype)


def _reduction(name: str, function: Callable[..., Tile]) -> Op:
    return Op(name, Role.ROW, lambda axes, x: function(x, axes, keepdim=True))


def _on_one_axis(name: str, function: Callable[..., Tile]) -> Op:
    return Op(name, Role.ROW, lambda axes, x: function(x, axes[0]))


def _normalise(axes: tuple[int], eps: float, x: Tile) -> Tile:
    return moveaxis(ft.ops.layer_norm(moveaxis(x, axes[0], -1), eps=eps), -1, axes[0])


def _pad(axes: tuple[int, ...], widths: Any, value: Any, x: Tile) -> Tile:
    sides = dict(zip(axes, widths, strict=True))
    return ft.pad(x, [sides.get(axis, (0, 0)) for axis in range(x.ndim)], constant_values=value)


REDUCTIONS = {
    name: _reduction(name, getattr(ft, name))
    for name in ("sum", "mean", "prod", "amax", "amin", "any", "all", "argmax", "argmin")
}
SCANS = {name: _on_one_axis(name, getattr(ft, name)) for name in ("cumsum", "cumprod")}
SOFTMAX = _on_one_axis("softmax", ft.ops.softmax)
LOG_SOFTMAX = _on_one_axis("log_softmax", ft.ops.log_softmax)
NORMALISE = Op("layer_norm", Role.ROW, _normalise)
FLIP = Op("flip", Role.MOVE, lambda axes, x: ft.flip(x, axes))
PAD = Op("pad", Role.MOVE, _pad)
_CONCATENATE = Op("cat", Role.MOVE, lambda axes, *parts: ft.concatenate(parts, axes[0]))
_TAKE = Op("take", Role.MOVE, lambda axes, indices, x: along(x, axes[0], indices))


def reduce(name: str, x: Node, axes: Sequence[int], dtype: torch.dtype | None = None) -> Node:
    return along_axes(REDUCTIONS[name], [x], axes, [1] * len(axes), dtype or x.dtype)


def in_shape(op: Op, x: Node, axes: Sequence[int], *rest: Any) -> Node:
    """An op that keeps the shape and the dtype."""
    return along_axes(op, [x], axes, [x.shape[axis] for axis in axes], x.dtype, *rest)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    if len(parts) == 1:
        return parts[0]
    length = sizes.plain(sum(part.shape[axis] for part in parts))
    return along_axes(_CONCATENATE, parts, [axis], [length], parts[0].dtype)


def take(x: Node, axis: int, indices: Node) -> Node:
    """The axes of ``indices`` stand in place of that axis."""
    flat = views.reshape(indices, [sizes.product(indices.shape)])
    taken = along_axes(_TAKE, [x], [axis], flat.shape, x.dtype, flat)
    return views.reshape(taken, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
