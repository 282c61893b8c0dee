"""The variance and the mean that a norm takes, which a convolution can give as it goes."""

from collections.abc import Sequence
from typing import Any

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.tile import Tile
from fractile._torch.graph import maps, products, rows, sizes, views
from fractile._torch.graph.nodes import Graph, Node, Op, Role, Type, items, ordered, write_all
from fractile._types.dtypes import working_dtype
from fractile.ops._conv2d import write_with_moments
from fractile.ops._convolution import Convolution

_PIXELS = (0, 1, 2)
# A variance below this share of the mean of squares has lost too many digits to the subtraction.
_LEAST_SHARE = 1 / 16


def _variance(pixels: Tile, mean: Tile) -> Tile:
    centred = in_dtype(pixels, mean.dtype) - mean
    return ft.mean(centred * centred, _PIXELS)


def _of_image(outs: list[Any], pixels: Tile) -> None:
    mean = ft.mean(pixels, _PIXELS, dtype=working_dtype(pixels.dtype))
    write_all(outs, _variance(pixels, mean), mean)


def _of_convolution(outs: list[Any], x: Tile, w: Tile, *geometry: Any) -> None:
    convolution = Convolution.check(x.shape, w.shape, *geometry)
    images, channels, *plane = convolution.output_shape
    pixels = ft.empty((images, *plane, channels), x.dtype) if outs[0] is None else outs[0]
    squares, mean = write_with_moments(ft.permute(pixels, (0, 3, 1, 2)), convolution, x, w)
    variance = squares - mean * mean
    is_inexact = ft.any(~(variance >= squares * _LEAST_SHARE))
    ft.when(is_inexact)(lambda: variance.move(_variance(pixels, mean)))
    write_all(outs[1:], variance, mean)


_OF_IMAGE = Op("moments", Role.WHOLE, _of_image)
_OF_CONVOLUTION = Op("conv_moments", Role.WHOLE, _of_convolution)


def moments(x: Node, axes: Sequence[int]) -> tuple[Node, Node]:
    """In fp32 or better, with the axes kept."""
    pixels = views.move_axis(x, 1, -1) if x.ndim == 4 and list(axes) == [0, 2, 3] else x
    if pixels is not x and pixels.op is not views.PERMUTE:
        each = Type(x.shape[1:2], maps.working(x.dtype))
        found = items(_OF_IMAGE, (pixels,), [each, each])
        variance, mean = (
            views.reshape(own, sizes.with_size((1,) * 4, 1, x.shape[1])) for own in found
        )
        return variance, mean
    x = maps.widened(x)
    mean = rows.reduce("mean", x, axes) if axes else x
    centred = maps.arithmetic(maps.SUB, x, mean)
    squares = maps.arithmetic(maps.MUL, centred, centred)
    return rows.reduce("mean", squares, axes) if axes else squares, mean


def take_moments_in_convolutions(graph: Graph) -> None:
    normed = {node.args[0] for node in ordered(graph.roots) if node.op is _OF_IMAGE}

    def rule(old: Node, node: Node) -> Node:
        if node.op is products.CONVOLUTION and old in normed:
            each = Type(node.shape[-1:], maps.working(node.dtype))
            return items(_OF_CONVOLUTION, node.args, [*node.types, each, each])[0]
        if node.role is not Role.ITEM or node.args[0].op is not _OF_IMAGE:
            return node
        image = node.args[0].args[0]
        if image.role is not Role.ITEM or (whole := image.args[0]).op is not _OF_CONVOLUTION:
            return node
        return items(whole.op, whole.args, whole.types)[1 + int(node.args[1])]

    graph.rewrite(rule)
