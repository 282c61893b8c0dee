"""Reductions, scans, orders and norms."""

import functools
from typing import Any

import torch

import fractile as ft
from fractile._language.tile import Tile
from fractile._torch.aten.arithmetic import converted
from fractile._torch.aten.rules import axis_of, constant, is_ordinary, need, rule
from fractile._torch.aten.values import Like
from fractile._torch.graph import images, maps, rows, sizes, views
from fractile._torch.graph.maps import ADD, DIV, MUL, SUB, arithmetic
from fractile._torch.graph.moments import moments
from fractile._torch.graph.nodes import Node, Op, Role, Type, items, write_all


def _axes(x: Node, dim: Any) -> list[int]:
    """No axis means all of them."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return [own % x.ndim for own in dims] if x.ndim else []


def _reduced(name: str, like: Like, x: Node, dim: Any = None, *_: object, **__: object) -> Node:
    is_position, is_test = name.startswith("arg"), name in ("any", "all")
    own = torch.bool if is_test else like.dtype
    x = x if is_position else maps.cast(x, own)
    if is_test and dim == ():
        return maps.cast(x, like.dtype)
    if axes := _axes(x, dim):
        x = rows.reduce(name, x, sorted(axes), own)
    elif is_position:
        x = maps.full(0, (), own)
    return views.reshape(maps.cast(x, like.dtype), like.shape)


for _name in rows.REDUCTIONS:
    rule(_name)(functools.partial(_reduced, _name))


def _extreme(name: str, likes: list[Like], x: Node, dim: int, keepdim: bool = False) -> list[Node]:
    return [_reduced(f"a{name}", likes[0], x, dim), _reduced(f"arg{name}", likes[1], x, dim)]


for _name in ("max", "min"):
    rule(f"{_name}.default")(functools.partial(_reduced, f"a{_name}"))
    rule(f"{_name}.dim")(functools.partial(_extreme, _name))


def _along(op: Op, like: Like, x: Node, dim: int, *_: object, **__: object) -> Node:
    line = views.with_rank(maps.cast(x, like.dtype), max(x.ndim, 1))
    return views.reshape(rows.in_shape(op, line, [axis_of(dim, x.ndim)]), like.shape)


for _name, _op in {
    **rows.SCANS,
    "_softmax": rows.SOFTMAX,
    "_log_softmax": rows.LOG_SOFTMAX,
}.items():
    rule(_name)(functools.partial(_along, _op))


def as_results(likes: list[Like], *nodes: Node) -> list[Node]:
    pairs = zip(nodes, likes, strict=True)
    return [views.reshape(maps.cast(x, like.dtype), like.shape) for x, like in pairs]


@rule("var_mean.correction")
def _var_mean(
    likes: list[Like], x: Node, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> list[Node]:
    axes = sorted(_axes(x, dim))
    (variance, mean), count = moments(x, axes), sizes.product(x.shape[axis] for axis in axes)
    if correction != 0:
        rest = count - (1 if correction is None else correction)
        divisor = converted(max(rest, 0) if isinstance(rest, int | float) else rest, mean.dtype)
        variance = arithmetic(DIV, arithmetic(MUL, variance, converted(count, mean.dtype)), divisor)
    return as_results(likes, variance, mean)


rule("var.correction")(lambda like, *args, **kwargs: _var_mean([like, like], *args, **kwargs)[0])


def _sort(outs: list[Any], x: Tile, axis: int, count: Any, largest: bool) -> None:
    write_all(outs, *ft.topk(x, count, axis, largest))


_SORT = Op("sort", Role.WHOLE, _sort)


@rule("topk")
def _topk(
    likes: list[Like], x: Node, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Node]:
    axis, x = axis_of(dim, x.ndim), views.with_rank(x, max(x.ndim, 1))
    types = [Type(like.shape or (1,), like.dtype) for like in likes]
    return as_results(likes, *items(_SORT, (x, axis, types[0].shape[axis], largest), types))


@rule("sort.default sort.stable")
def _sorted(
    likes: list[Like], x: Node, dim: int = -1, descending: bool = False, stable: object = None
) -> list[Node]:
    return _topk(likes, x, None, dim, descending)


def _scale(variance: Node, eps: float) -> Node:
    need(is_ordinary(eps) and eps > 0, "eps is not a positive number")
    return arithmetic(maps.RSQRT, arithmetic(ADD, variance, eps))


def _affine(x: Node, weight: Node | None, bias: Node | None) -> Node:
    x = arithmetic(MUL, x, weight) if weight else x
    return arithmetic(ADD, x, bias) if bias else x


@rule("native_layer_norm")
def _layer_norm(
    likes: list[Like], x: Node, shape: list[Any], weight: Node | None, bias: Node | None, eps: float
) -> list[Node]:
    flat = views.reshape(x, (*x.shape[: x.ndim - len(shape)], sizes.product(shape)))
    variance, mean = moments(flat, [flat.ndim - 1])
    scale = _scale(variance, eps)
    y = views.reshape(rows.in_shape(rows.NORMALISE, flat, [flat.ndim - 1], eps), x.shape)
    return as_results(likes, _affine(y, weight, bias), mean, scale)


def per_channel(x: Node | None, rank: int) -> Any:
    return x and views.reshape(x, (1, *x.shape, *[1] * (rank - 2)))


_GROUP_NORM = images.image_op("group_norm", ft.ops.group_norm)


@rule("native_group_norm")
def _group_norm(
    likes: list[Like], x: Node, weight: Node | None, bias: Node | None, *rest: Any
) -> list[Node]:
    groups, eps = constant(rest[-2], "the number of groups"), rest[-1]
    constant(x.shape[1], "the number of channels")
    variance, mean = moments(
        views.reshape(x, (x.shape[0], groups, sizes.product(x.shape[1:]) // groups)), [2]
    )
    y = images.like_image(_GROUP_NORM, x.shape, x, groups, weight, bias, eps)
    return as_results(likes, y, mean, _scale(variance, eps))


def _normalised(x: Node, weight: Node | None, bias: Node | None, mean: Node, scale: Node) -> Node:
    """The statistics are per channel already."""
    factor = _affine(scale, per_channel(weight, x.ndim), None)
    return _affine(arithmetic(SUB, x, mean), factor, per_channel(bias, x.ndim))


@rule("_native_batch_norm_legit_no_training")
def _batch_norm(
    likes: list[Like], x: Node, weight: Any, bias: Any, mean: Node, var: Node, _: float, eps: float
) -> list[Node]:
    scale = _scale(per_channel(maps.widened(var), x.ndim), eps)
    y = _normalised(x, weight, bias, per_channel(mean, x.ndim), scale)
    return [y, *(maps.full(0, like.shape, like.dtype) for like in likes[1:])]


@rule("_native_batch_norm_legit.no_stats")
def _batch_norm_of_batch(
    likes: list[Like], x: Node, weight: Any, bias: Any, *rest: Any
) -> list[Node]:
    variance, mean = moments(x, [0, *range(2, x.ndim)])
    scale = _scale(variance, rest[-1])
    return as_results(likes, _normalised(x, weight, bias, mean, scale), mean, scale)
