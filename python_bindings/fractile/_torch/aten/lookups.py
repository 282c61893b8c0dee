"""Ops that take tensors of indices."""

from typing import Any

import torch

from fractile._torch.aten.arithmetic import converted
from fractile._torch.aten.rules import axis_of, need, rule
from fractile._torch.aten.values import Like
from fractile._torch.graph import indexing, maps, rows, views
from fractile._torch.graph.nodes import Node

_MASKS = (torch.bool, torch.uint8)


def _with_axes(*nodes: Node) -> list[Node]:
    return [views.with_rank(x, max(x.ndim, 1)) for x in nodes]


def _from_front(x: Node, indices: list[Node | None]) -> list[Node | None]:
    is_masked = any(own and own.dtype in _MASKS for own in indices)
    need(not is_masked, "its shape depends on the values of a mask; use torch.where")
    return [own and maps.wrapped(own, size) for own, size in zip(indices, x.shape, strict=False)]


@rule("embedding")
def _embedding(like: Like, weight: Node, indices: Node, *_: object, **__: object) -> Node:
    return rows.take(weight, 0, indices)


@rule("index_select")
def _index_select(like: Like, x: Node, dim: int, index: Node) -> Node:
    return views.reshape(rows.take(_with_axes(x)[0], axis_of(dim, x.ndim), index), like.shape)


@rule("index.Tensor _unsafe_index.Tensor")
def _index(like: Like, x: Node, indices: list[Node | None]) -> Node:
    return indexing.index(x, _from_front(x, indices))


@rule("gather.default")
def _gather(like: Like, x: Node, dim: int, index: Node, sparse_grad: bool = False) -> Node:
    x, index = _with_axes(x, index)
    return views.reshape(indexing.gather(x, axis_of(dim, x.ndim), index), like.shape)


@rule("index_put.default _unsafe_index_put")
def _index_put(
    like: Like, x: Node, indices: list[Node | None], values: Node, accumulate: bool = False
) -> Node:
    values, (*before, mask) = maps.cast(values, x.dtype), indices
    if mask and mask.dtype in _MASKS and not any(before) and set(values.shape) <= {1}:
        new = views.reshape(values, ())
        mask = views.reshape(mask, mask.shape + (1,) * (x.ndim - len(before) - mask.ndim))
        new = maps.arithmetic(maps.ADD, x, new) if accumulate else new
        return maps.apply(maps.WHERE, x.dtype, maps.cast(mask, torch.bool), new, x)
    return indexing.put(x, _from_front(x, indices), values, accumulate)


def _put_along(x: Node, dim: int, index: Node, source: Node, adds: bool) -> Node:
    whole, index, source = _with_axes(x, index, source)
    put = indexing.put(whole, [*[None] * axis_of(dim, x.ndim), index], source, adds)
    return views.reshape(put, x.shape)


@rule("index_copy.default")
def _index_copy(like: Like, x: Node, dim: int, index: Node, source: Node) -> Node:
    return _put_along(x, dim, index, source, adds=False)


@rule("index_add.default")
def _index_add(like: Like, x: Node, dim: int, index: Node, source: Node, alpha: Any = 1) -> Node:
    if alpha != 1:
        source = maps.arithmetic(maps.MUL, source, converted(alpha, x.dtype))
    return _put_along(x, dim, index, source, adds=True)


@rule("scatter.src scatter.value")
def _scatter(like: Like, x: Node, dim: int, index: Node, src: Any, adds: bool = False) -> Node:
    if not isinstance(src, Node):
        src = maps.full(converted(src, x.dtype), index.shape, x.dtype)
    whole, index, src = _with_axes(x, index, src)
    indices = [maps.positions(size, axis, index.ndim) for axis, size in enumerate(index.shape)]
    indices[axis_of(dim, x.ndim)] = index
    for axis, size in enumerate(index.shape):
        src = views.narrow(src, axis, 0, size)
    return views.reshape(indexing.put(whole, indices, src, adds), x.shape)


rule("scatter_add.default")(lambda *args: _scatter(*args, adds=True))  # type: ignore[misc]
