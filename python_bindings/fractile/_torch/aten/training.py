"""The ops of backward graphs that PyTorch does not decompose, or would make slow."""

from typing import Any

import torch

import fractile as ft
from fractile._language.functions import gelu_slope
from fractile._language.tile import Tile
from fractile._torch.aten import substitutes  # noqa: F401
from fractile._torch.aten.layers import require_floats, spread
from fractile._torch.aten.rules import constant, is_ordinary, need, rule
from fractile._torch.aten.values import Like, Missing
from fractile._torch.graph import maps, products, rows, sizes, views
from fractile._torch.graph.images import channels_last
from fractile._torch.graph.nodes import Node, Op, Role, Type, items, make
from fractile._types.dtypes import working_dtype
from fractile.ops._attending.gradient import Gradients, add_gradients
from fractile.ops._attending.problem import Problem
from fractile.ops._conv2d_backprop import write_filter_gradient, write_input_gradient
from fractile.ops._convolution import Convolution
from fractile.ops._pools import route_to_maxima

_GELU = maps.map_op("gelu_backward", lambda g, x, approximate: g * gelu_slope(x, approximate))


@rule("gelu_backward.default")
def _gelu_backward(like: Like, g: Node, x: Node, approximate: str = "none") -> Node:
    return maps.apply(_GELU, like.dtype, g, x, approximate)


def _first_of(out: Tile) -> Tile:
    """A channels-last result, with its channels first."""
    return ft.permute(out, (0, 3, 1, 2))


def _input_gradient(outs: list[Tile], dy: Tile, w: Tile, *geometry: Any) -> None:
    dx = _first_of(outs[0])
    write_input_gradient(dx, dy, w, Convolution.check(dx.shape, w.shape, *geometry))


def _filter_gradient(outs: list[Tile], dy: Tile, x: Tile, *geometry: Any) -> None:
    dw = _first_of(outs[0])
    write_filter_gradient(dw, dy, x, Convolution.check(x.shape, dw.shape, *geometry))


_INPUT_GRADIENT = Op("conv_backward_input", Role.WHOLE, _input_gradient)
_FILTER_GRADIENT = Op("conv_backward_filter", Role.WHOLE, _filter_gradient)


def _image(op: Op, like: Node, *args: Any) -> Node:
    shape = (like.shape[0], *like.shape[2:], like.shape[1])
    return views.move_axis(make(op, args, shape, like.dtype), -1, 1)


def _as_plane(x: Node) -> Node:
    return x if x.ndim == 4 else views.reshape(x, (*x.shape[:2], 1, x.shape[2]))


@rule("convolution_backward")
def _convolution_backward(
    likes: list[Like], dy: Node, x: Node, w: Node, _: object, *rest: Any
) -> list[Any]:
    require_floats(dy, x, w)
    need(
        x.ndim <= 4 and sizes.is_static(w.shape),
        "it is in three dimensions, or has a dynamic filter",
    )
    is_transposed, groups = rest[3], constant(rest[5], "the number of groups")
    steps = [
        (neutral, *spread(own, x.ndim - 2))[-2:]
        for neutral, own in zip((1, 0, 1), rest, strict=False)
    ]
    dy, x, w = channels_last(_as_plane(dy)), _as_plane(x), _as_plane(w)
    if is_transposed:
        dx = products.convolution(dy, w, steps, groups, x.shape)
        dw = _image(_FILTER_GRADIENT, w, channels_last(x), dy, *steps, groups)
    else:
        dx = _image(_INPUT_GRADIENT, x, dy, w, *steps, groups)
        dw = _image(_FILTER_GRADIENT, w, dy, channels_last(x), *steps, groups)
    results = dx, dw, rows.reduce("sum", dy, [0, 2, 3])
    return [
        views.reshape(own, like.shape) if like else Missing("it was not asked for")
        for own, like in zip(results, likes, strict=True)
    ]


def _route(outs: list[Tile], g: Tile, x: Tile, y: Tile, *geometry: Any) -> None:
    route_to_maxima(_first_of(outs[0]), x, y, g, *geometry)


_ROUTE = Op("max_pool_backward", Role.WHOLE, _route)


@rule("fractile::max_pool2d_backward")
def _max_pool_backward(like: Like, g: Node, x: Node, y: Node, *geometry: Any) -> Node:
    g, x, y = (channels_last(views.with_rank(own, 4)) for own in (g, x, y))
    return views.reshape(_image(_ROUTE, x, g, x, y, *geometry), like.shape)


def _attend_backward(outs: list[Any], g: Tile, q: Tile, k: Tile, v: Tile, *rest: Any) -> None:
    """Half floats are summed in fp32."""
    out, lse, *options = rest
    results = [None if own is None else ft.swapaxes(own, 1, 2) for own in outs]
    sums = [
        own
        if own is not None and own.dtype is working_dtype(x.dtype)
        else ft.empty(x.shape, working_dtype(x.dtype))
        for own, x in zip(results, (q, k, v), strict=True)
    ]
    for own in sums:
        own[...] = 0
    add_gradients(Problem(q, k, v, *options), (out, lse), (g, None), Gradients(*sums))
    for result, own in zip(results, sums, strict=True):
        if result is not None and result is not own:
            result[...] = own


_ATTENTION = Op("attention_backward", Role.WHOLE, _attend_backward)


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(
    likes: list[Like],
    g: Node,
    *rest: Any,
    attn_mask: Node | None = None,
    scale: float | None = None,
) -> list[Node]:
    *tensors, dropout_p, is_causal = rest
    need(dropout_p == 0, "it has dropout")
    need(scale is None or (is_ordinary(scale) and scale > 0), "its scale is not a positive number")
    mask = attn_mask and views.unexpanded(views.with_rank(attn_mask, 4))
    types = [Type(views.move_axis(x, 1, 2).shape, x.dtype) for x in tensors[:3]]
    found = items(_ATTENTION, (g, *tensors, mask, is_causal, scale), types)
    return [views.move_axis(own, 2, 1) for own in found]


def _keep(seed: Tile, shape: tuple[Any, ...], rate: float) -> Any:
    return ft.random.uniform(seed, shape) >= rate


_KEEP = Op("dropout", Role.MAP, _keep)


@rule("fractile::keep")
def _dropout_mask(like: Like, seed: Node, shape: object, rate: float) -> Node:
    return make(_KEEP, (seed, like.shape, rate), like.shape, torch.bool)
