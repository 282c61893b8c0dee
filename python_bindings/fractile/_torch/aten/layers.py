"""Products, convolutions, pools and attention."""

import functools
from typing import Any

import torch

import fractile as ft
from fractile._language.tile import Tile
from fractile._torch.aten.reductions import per_channel
from fractile._torch.aten.rules import constant, is_ordinary, need, rule
from fractile._torch.aten.values import Like, Missing
from fractile._torch.graph import maps, products, sizes, views
from fractile._torch.graph.attention import attention
from fractile._torch.graph.images import image_op, like_image
from fractile._torch.graph.nodes import Node


def require_floats(*operands: Node) -> None:
    need(all(x.dtype.is_floating_point for x in operands), "its operands are not floats")


@rule("mm.default bmm.default mv dot matmul")
def _matmul(like: Like, a: Node, b: Node) -> Node:
    require_floats(a, b)
    b = views.reshape(b, (*b.shape, 1)) if b.ndim == 1 else b
    return views.reshape(
        products.matmul(views.with_rank(a, max(a.ndim, 2)), b, like.dtype), like.shape
    )


rule("_int_mm")(lambda like, a, b: products.matmul(a, b, like.dtype))


@rule("linear")
def _linear(like: Like, x: Node, weight: Node, bias: Node | None = None) -> Node:
    y = _matmul(like, x, views.transposed(weight) if weight.ndim > 1 else weight)
    return maps.arithmetic(maps.ADD, y, bias) if bias else y


@rule("addmm.default baddbmm.default")
def _addmm(like: Like, c: Node, a: Node, b: Node, beta: Any = 1, alpha: Any = 1) -> Node:
    need(is_ordinary(alpha) and (beta == 0 or is_ordinary(beta)), "alpha or beta is 0 or extreme")
    y, c = (
        x if factor == 1 else maps.arithmetic(maps.MUL, x, float(factor))
        for x, factor in ((_matmul(like, a, b), alpha), (c, beta))
    )
    return y if beta == 0 else maps.arithmetic(maps.ADD, y, c)


def spread(numbers: Any, rank: int) -> tuple[int, ...]:
    own = [numbers] if isinstance(numbers, int) else [constant(n, "the geometry") for n in numbers]
    return tuple(own * rank if len(own) == 1 else own)


def _transposed(x: Tile, w: Tile, bias: Tile | None, *geometry: Any) -> Any:
    names = "stride", "padding", "dilation", "output_padding", "groups"
    return ft.ops.conv_transpose(x, w, bias, **dict(zip(names, geometry, strict=True)))


_TRANSPOSED = image_op("conv_transpose", _transposed)
_POOLS = {name: image_op(name, getattr(ft.ops, name)) for name in ("max_pool", "avg_pool")}


@rule("convolution _convolution")
def _convolution(like: Like, x: Node, w: Node, bias: Node | None, *rest: Any) -> Node:
    require_floats(x, w)
    is_transposed, groups = rest[3], constant(rest[5], "the number of groups")
    *geometry, extra = (spread(own, x.ndim - 2) for own in (*rest[:3], rest[4]))
    need(sizes.is_static(w.shape), "its filter has a dynamic size")
    if is_transposed:
        return like_image(_TRANSPOSED, like.shape, x, w, bias, *geometry, extra, groups)
    y = products.convolution(x, w, geometry, groups, like.shape)
    return maps.arithmetic(maps.ADD, y, per_channel(bias, y.ndim)) if bias else y


def _pool(name: str, rank: int, like: Like, x: Node, kernel: Any, stride: Any, *rest: Any) -> Node:
    x, shape = views.with_rank(x, rank + 2), (1, *like.shape)[-rank - 2 :]
    options = [
        own if isinstance(own, bool) else spread(own, rank)
        for own in (kernel, stride or kernel, *rest)
    ]
    return views.reshape(like_image(_POOLS[name], shape, x, *options), like.shape)


def _max_pool(
    rank: int,
    likes: list[Like],
    x: Node,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    if not sizes.is_static(x.shape[-rank:]):
        return NotImplemented
    y = _pool("max_pool", rank, likes[0], x, kernel_size, stride, padding, dilation, ceil_mode)
    return y, Missing("the positions of a pool's maxima are used")


def _avg_pool(
    rank: int,
    like: Like,
    x: Node,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    require_floats(x)
    if not sizes.is_static(x.shape[-rank:]) or divisor_override:
        return NotImplemented
    return _pool(
        "avg_pool", rank, like, x, kernel_size, stride, padding, ceil_mode, count_include_pad
    )


for _rank in (2, 3):
    rule(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    rule(f"avg_pool{_rank}d")(functools.partial(_avg_pool, _rank))


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _flash_attention(
    likes: list[Like],
    q: Node,
    k: Node,
    v: Node,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Node | None = None,
    scale: float | None = None,
) -> list[Node]:
    require_floats(q, k, v)
    need(dropout_p == 0, "it has dropout, which is random; call model.eval()")
    need(scale is None or (is_ordinary(scale) and scale > 0), "its scale is not a positive number")
    shape = likes[0].shape
    need(sizes.is_static(x.shape[-3] for x in (k, v) if x.ndim > 3), "its heads are a dynamic size")
    out, lse = attention(q, k, v, attn_mask, is_causal, scale, shape)
    # For a row that sees no key, eager gives 0.
    return [out, maps.arithmetic(_FINITE, lse)]


_FINITE = maps.map_op("finite", lambda lse: ft.where(lse == -torch.inf, 0, lse))


@rule("scaled_dot_product_attention")
def _attention(
    like: Like,
    q: Node,
    k: Node,
    v: Node,
    attn_mask: Node | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Node:
    return _flash_attention([like], q, k, v, dropout_p, is_causal, attn_mask, scale)[0]
