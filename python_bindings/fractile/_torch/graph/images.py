"""Ready ops whose result is stored in the order of their input."""

from collections.abc import Callable
from typing import Any

import fractile as ft
from fractile._language.tile import Tile
from fractile._torch.graph import maps, views
from fractile._torch.graph.nodes import Node, Op, Role, make


def image_op(name: str, function: Callable[..., Tile]) -> Op:
    def lower(outs: list[Tile], order: tuple[int, ...], *args: Any) -> None:
        ft.permute(outs[0], order).move(function(*args))

    return Op(name, Role.WHOLE, lower)


def like_image(op: Op, shape: tuple[Any, ...], x: Node, *args: Any) -> Node:
    order = x.args[1] if x.op is views.PERMUTE else tuple(range(x.ndim))
    stored = (shape[axis] for axis in views.inverse(order))
    return views.permute(make(op, (order, x, *args), stored, x.dtype), order)


def channels_last(x: Node) -> Node:
    """The same image, copied if its channels are not innermost."""
    pixels = views.move_axis(x, 1, -1)
    place = views.place_of(pixels)
    if place and (place.strides[-1] == 1 or pixels.shape[-1] == 1):
        return x
    return views.move_axis(make(maps.COPY, (pixels,), pixels.shape, x.dtype), -1, 1)
