"""Views, and the ops that only move elements."""

from typing import Any

import sympy
import torch

import fractile as ft
from fractile._torch.aten.arithmetic import converted
from fractile._torch.aten.rules import axis_of, constant, need, rule
from fractile._torch.aten.values import Cell, Like, Value
from fractile._torch.graph import indexing, maps, rows, sizes, views
from fractile._torch.graph.nodes import Node, Op, Role, Size, assume_other_than, make
from fractile._torch.graph.sizes import counted_from_front, plain

_BITCAST = Op("bitcast", Role.MOVE, lambda x, own, dtype: ft.bitcast(ft.cast(x, own), dtype))


@rule("view _unsafe_view _reshape_alias unsqueeze alias detach lift_fresh", is_view=True)
def _reshape(like: Like, x: Value, *_: object) -> Cell:
    return x.cell.reshape(like.shape)


@rule("squeeze", is_view=True)
def _squeeze(like: Like, x: Value, dim: Any = None) -> Cell:
    shape = x.like.shape
    for axis in (
        range(len(shape)) if dim is None or not shape else [dim] if isinstance(dim, int) else dim
    ):
        assume_other_than(shape[axis], 1)
    return x.cell.reshape(like.shape)


@rule("as_strided", is_view=True)
def _as_strided(
    like: Like, x: Value, size: object, stride: object, storage_offset: object = None
) -> Cell:
    """PyTorch uses it to restate the strides of axes of size 1."""
    before, after = (
        [pair for pair in zip(own.shape, own.strides, strict=True) if pair[0] != 1]
        for own in (x.like, like)
    )
    need(before == after and storage_offset is None, "it reads memory by strides of its own")
    return x.cell.reshape(like.shape)


@rule("view.dtype", is_view=True)
def _bitcast(like: Like, x: Value, dtype: torch.dtype) -> Cell:
    own = x.like.dtype
    need(dtype.itemsize == own.itemsize and torch.bool not in (own, dtype), "the widths differ")
    return x.cell.read_only(
        "a view of another dtype", lambda y: make(_BITCAST, (y, own, dtype), *like[:2])
    )


@rule("permute prims::transpose", is_view=True)
def _permute(like: Like, x: Value, dims: list[int]) -> Cell:
    return x.cell.permute(dim % len(dims) for dim in dims)


@rule("transpose.int t", is_view=True)
def _transpose(like: Like, x: Value, dim0: int = 0, dim1: int = -1) -> Cell:
    order = list(range(len(like.shape)))
    if order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return x.cell.permute(order)


@rule("expand", is_view=True)
def _expand(like: Like, x: Value, *_: object, implicit: bool = False) -> Cell:
    if sizes.product(like.shape) == sizes.product(x.like.shape):
        return x.cell.reshape(like.shape)
    return x.cell.read_only("a broadcast", lambda own: views.expand(own, like.shape))


@rule("prims::broadcast_in_dim", is_view=True)
def _broadcast_in_dim(like: Like, x: Value, shape: object, dims: list[int]) -> Cell:
    own = dict(zip(dims, x.like.shape, strict=True))
    spread = tuple(own.get(axis, 1) for axis in range(len(like.shape)))
    return _expand(like, Value(x.cell.reshape(spread), x.like._replace(shape=spread)))


def _first_of_slice(start: Any, size: Size) -> Size:
    first = counted_from_front(start or 0, size)
    if isinstance(start, int | None) and (start or 0) >= 0:
        return first
    return max(first, 0) if isinstance(first, int) else plain(sympy.Max(first, 0))


@rule("slice.Tensor", is_view=True)
def _slice(
    like: Like, x: Value, dim: int = 0, start: Any = None, end: object = None, step: int = 1
) -> Cell:
    axis = axis_of(dim, len(like.shape))
    first = _first_of_slice(start, x.like.shape[axis])
    return x.cell.narrow(axis, first, like.shape[axis], constant(step, "the step"))


@rule("select.int", is_view=True)
def _select(like: Like, x: Value, dim: int, index: Size) -> Cell:
    axis = axis_of(dim, len(x.like.shape))
    return x.cell.narrow(axis, counted_from_front(index, x.like.shape[axis]), 1).reshape(like.shape)


@rule("split.Tensor split_with_sizes unsafe_split unsafe_split_with_sizes", is_view=True)
def _split(likes: list[Like], x: Value, lengths: object, dim: int = 0) -> list[Cell]:
    axis, start, parts = axis_of(dim, len(x.like.shape)), 0, []
    for like in likes:
        parts.append(x.cell.narrow(axis, start, like.shape[axis]))
        start = plain(start + like.shape[axis])
    return parts


@rule("unbind.int", is_view=True)
def _unbind(likes: list[Like], x: Value, dim: int = 0) -> list[Cell]:
    return [_select(like, x, dim, i) for i, like in enumerate(likes)]


@rule("unfold", is_view=True)
def _unfold(like: Like, x: Value, dimension: int, size: Size, step: Size) -> Cell:
    if not x.like.shape:
        return x.cell.reshape(like.shape)
    axis = axis_of(dimension, len(x.like.shape))
    starts = maps.arithmetic(maps.MUL, maps.positions(like.shape[axis], 0, 2), step)
    at = maps.arithmetic(maps.ADD, starts, maps.positions(size, 1, 2))
    return x.cell.read_only(
        "windows", lambda y: views.move_axis(rows.take(y, axis, at), axis + 1, -1)
    )


@rule("diagonal", is_view=True)
def _diagonal(like: Like, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Cell:
    shape = x.like.shape
    pair = [axis_of(dim1, len(shape)), axis_of(dim2, len(shape))]
    rest = [axis for axis in range(len(shape)) if axis not in pair]
    height, width = (shape[axis] for axis in pair)
    flat = x.cell.permute(rest + pair).reshape((*like.shape[:-1], plain(height * width)))
    first = offset if constant(offset, "the offset") >= 0 else plain(-offset * width)
    return flat.narrow(len(rest), first, like.shape[-1], constant(width, "the width") + 1)


@rule("cat.default")
def _concatenate(like: Like, tensors: list[Node], dim: int = 0) -> Node:
    parts = [maps.cast(x, like.dtype) for x in tensors if 0 not in x.shape]
    return rows.concatenate(parts, axis_of(dim, len(like.shape)))


@rule("constant_pad_nd")
def _pad(like: Like, x: Node, pad: list[Size], value: Any = 0) -> Node:
    widths = {}
    for i, sides in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        axis = x.ndim - 1 - i
        before, after = (-n if isinstance(n, int) and n < 0 else 0 for n in sides)
        x = views.narrow(x, axis, before, plain(x.shape[axis] - before - after))
        if (own := (plain(sides[0] + before), plain(sides[1] + after))) != (0, 0):
            widths[axis] = own
    filling, lengths = (
        converted(constant(value, "the value"), x.dtype),
        [like.shape[a] for a in widths],
    )
    if not widths:
        return x
    return rows.along_axes(
        rows.PAD, [x], list(widths), lengths, x.dtype, tuple(widths.values()), filling
    )


@rule("flip prims::rev")
def _flip(like: Like, x: Node, dims: list[int]) -> Node:
    return rows.in_shape(rows.FLIP, x, [dim % x.ndim for dim in dims]) if x.ndim and dims else x


@rule("repeat")
def _repeat(like: Like, x: Node, repeats: list[Size]) -> Node:
    pairs = [
        own
        for own in zip(repeats, views.with_rank(x, len(repeats)).shape, strict=True)
        if own != (1, 1)
    ]
    spread = views.reshape(x, [n for _, size in pairs for n in (1, size)])
    return views.reshape(views.expand(spread, [n for pair in pairs for n in pair]), like.shape)


@rule("slice_scatter")
def _slice_scatter(
    like: Like,
    x: Node,
    src: Node,
    dim: int = 0,
    start: Any = None,
    end: object = None,
    step: int = 1,
) -> Node:
    axis = axis_of(dim, x.ndim)
    first = _first_of_slice(start, x.shape[axis])
    return indexing.put_slice(x, maps.cast(src, x.dtype), axis, first, constant(step, "the step"))


@rule("select_scatter")
def _select_scatter(like: Like, x: Node, src: Node, dim: int, index: Size) -> Node:
    axis = axis_of(dim, x.ndim)
    part = views.reshape(maps.cast(src, x.dtype), sizes.with_size(x.shape, axis, 1))
    return indexing.put_slice(x, part, axis, counted_from_front(index, x.shape[axis]))
