"""Matrix products and convolutions."""

from collections.abc import Sequence
from typing import Any

import torch

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.shapes import moveaxis
from fractile._language.tile import Tile
from fractile._torch.graph import maps, sizes, views
from fractile._torch.graph.nodes import Node, Op, Role, Shape, make
from fractile._types.dtypes import is_float, working_dtype
from fractile.ops._convolution import Convolution

_BYTES = (torch.int8, torch.uint8)


def _multiply(a: Tile, b: Any) -> Tile:
    if not is_float(a.dtype):
        return ft.matmul(a, b)
    return ft.matmul(a, b if is_float(b.dtype) else in_dtype(b, a.dtype), working_dtype(a.dtype))


def _convolve(x: Tile, w: Tile, *geometry: Any) -> Tile:
    sums = Convolution.check(x.shape, w.shape, *(*geometry, x.ndim - 2)).sums(x, w)
    return moveaxis(sums, 1, -1) if x.ndim == 4 else sums


MATMUL = Op("matmul", Role.PRODUCT, _multiply)
CONVOLUTION = Op("conv", Role.PRODUCT, _convolve)


def _under_views(x: Node, ops: Sequence[Op]) -> list[Any] | None:
    """If ``x`` is one of these maps, or a view of one: its arguments, in the same view."""
    if x.op in ops:
        return [views.expand(own, x.shape) if isinstance(own, Node) else own for own in x.args]
    if x.op not in (views.PERMUTE, views.RESHAPE) or not (args := _under_views(x.args[0], ops)):
        return None
    view = (views.permute, x.args[1]) if x.op is views.PERMUTE else (views.reshape, x.shape)
    return [view[0](own, view[1]) if isinstance(own, Node) else own for own in args]


def _narrow(x: Node) -> Node:
    """A matmul widens its right operand as it reads it."""
    own = (_under_views(x, [maps.CAST]) or [x])[0]
    is_exact = own.dtype in _BYTES or (own.dtype in maps.HALVES and x.dtype is torch.float32)
    return own if is_exact and x.dtype.is_floating_point else x


def _scaled_bytes(x: Node) -> tuple[Node, Any] | None:
    """Bytes, and the factor for each of their columns."""
    factors = _under_views(x, [maps.MUL]) or []
    for codes, scale in zip(factors, factors[::-1], strict=True):
        scale = views.unexpanded(scale) if isinstance(scale, Node) else scale
        is_row = not isinstance(scale, Node) or scale.shape[-2] == 1
        if isinstance(codes, Node) and _narrow(codes).dtype in _BYTES and is_row:
            return _narrow(codes), scale
    return None


def _batch_before_merging(x: Node) -> Shape | None:
    before = x.operands[0].shape if x.op is views.RESHAPE and x.ndim > 2 else ()
    return before[:-2] if len(before) > x.ndim and before[-2:] == x.shape[-2:] else None


def matmul(a: Node, b: Node, dtype: torch.dtype) -> Node:
    """Of matrices, whose batch axes broadcast."""
    batch, rows, columns = sizes.broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    shape = (*batch, rows, columns)
    if b.ndim > 2 and sizes.product(views.unexpanded(b).shape[:-2]) == 1:
        matrix = views.unexpanded(b)
        b = views.expand(views.reshape(matrix, matrix.shape[-2:]), b.shape[-2:])
    if b.ndim == 2 and len(shape) > 2:
        flat = views.reshape(a, (sizes.product(a.shape[:-1]), a.shape[-1]))
        return views.expand(views.reshape(matmul(flat, b, dtype), (*a.shape[:-1], columns)), shape)
    if scaled := _scaled_bytes(b):
        return maps.apply(maps.MUL, dtype, matmul(a, scaled[0], maps.working(dtype)), scaled[1])
    split = _batch_before_merging(a) or _batch_before_merging(b)
    if split and a.shape[:-2] == b.shape[:-2]:
        a, b = (views.reshape(x, split + x.shape[-2:]) for x in (a, b))
        return views.reshape(matmul(a, b, dtype), shape)
    return make(MATMUL, (a, _narrow(b)), shape, dtype)


def convolution(
    x: Node, w: Node, geometry: Sequence[Sequence[int]], groups: int, shape: Shape
) -> Node:
    """``geometry`` is the stride, padding and dilation. A plane's result is channels-last."""
    if x.ndim == 3:
        x, w = (views.reshape(own, (*own.shape[:2], 1, own.shape[2])) for own in (x, w))
        planar = [(neutral, *own) for neutral, own in zip((1, 0, 1), geometry, strict=True)]
        return views.reshape(convolution(x, w, planar, groups, (*shape[:2], 1, shape[2])), shape)
    stride, padding, dilation = map(tuple, geometry)
    args = (x, w, stride, padding, dilation, groups)
    if x.ndim != 4:
        return make(CONVOLUTION, args, shape, x.dtype)
    pixels = views.move_axis(x, 1, -1)
    is_pointwise = (w.shape[2:], stride, padding, groups) == ((1, 1), (1, 1), (0, 0), 1)
    if is_pointwise and pixels.op is not views.PERMUTE:
        sums = matmul(pixels, views.transposed(views.reshape(w, w.shape[:2])), x.dtype)
    else:
        sums = make(CONVOLUTION, args, (shape[0], *shape[2:], shape[1]), x.dtype)
    return views.move_axis(sums, -1, 1)
