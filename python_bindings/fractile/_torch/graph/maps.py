"""Elementwise ops.

A map of a view becomes a view of a map. It then joins the kernel that computed its operand, and
keeps that kernel's order in memory, so images stay channels-last from layer to layer.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

import fractile as ft
from fractile._language.tile import Tile
from fractile._torch.graph import sizes, views
from fractile._torch.graph.nodes import Node, Op, Role, Shape, Size, make, number
from fractile._types.dtypes import is_float

HALVES = (torch.float16, torch.bfloat16)


def working(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


def map_op(name: str, function: Callable[..., Any]) -> Op:
    return Op(name, Role.MAP, function)


def _cast(x: Tile, dtype: torch.dtype) -> Tile:
    """In PyTorch, a float that is too large for a small integer wraps."""
    if is_float(x.dtype) and dtype in (torch.uint8, torch.int8, torch.int16):
        x = ft.cast(x, ft.DT_INT32)
    return ft.cast(x, dtype)


CAST = map_op("cast", _cast)
COPY = Op("copy", Role.MOVE, lambda x: x)
ADD, SUB, MUL, DIV = (
    map_op(name, getattr(operator, own))
    for name, own in {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv"}.items()
)
WHERE = map_op("where", ft.where)
RSQRT = map_op("rsqrt", ft.rsqrt)
_FULL = map_op("full", lambda value, dtype: ft.full((), value, dtype))
_POSITIONS = map_op("arange", ft.arange)
_WRAP = map_op("wrap", lambda at, size: ft.where(at < 0, at + size, at))


def leader_of(operands: list[Node]) -> Node:
    """That which was computed last, and so is likeliest to take its users into its kernel."""

    def age(x: Node) -> tuple[bool, int]:
        base = views.base_of(x)
        return base.role is not Role.LEAF, base.serial

    return max(operands, key=age)


def apply(op: Op, dtype: torch.dtype, *args: Any) -> Node:
    """The arguments that are nodes broadcast."""
    shape = sizes.broadcast(*(x.shape for x in args if isinstance(x, Node)))

    def each(change: Callable[[Node], Node]) -> list[Any]:
        return [change(x) if isinstance(x, Node) and x.ndim else x for x in args]

    if any(isinstance(x, Node) and x.op is views.EXPAND for x in args):
        return views.expand(apply(op, dtype, *each(views.unexpanded)), shape)
    args = tuple(each(lambda x: views.with_rank(x, len(shape))))
    operands = [x for x in args if isinstance(x, Node) and x.ndim]
    whole = [x for x in operands if x.shape == shape]
    leader = leader_of(whole) if whole else None
    if leader and leader.op is views.PERMUTE:
        order = leader.args[1]
        inner = apply(op, dtype, *each(lambda x: views.permute(x, views.inverse(order))))
        return views.permute(inner, order)
    if leader and leader.op is views.RESHAPE and views.base_of(leader).role is not Role.LEAF:
        before = leader.operands[0].shape
        alike: dict[Node, Any] = {x: sizes.reshaped_alike(x.shape, shape, before) for x in operands}
        if None not in alike.values():
            inner = apply(op, dtype, *each(lambda x: views.reshape(x, alike[x])))
            return views.reshape(inner, shape)
    return make(op, args, shape, dtype)


def arithmetic(op: Op, x: Node, *others: Any) -> Node:
    """In the dtype of ``x``."""
    return apply(op, x.dtype, x, *others)


def cast(x: Node, dtype: torch.dtype) -> Node:
    return x if x.dtype is dtype else apply(CAST, dtype, x, dtype)


def widened(x: Node) -> Node:
    return cast(x, working(x.dtype))


def literal(value: Any, dtype: torch.dtype) -> Any:
    """The Python number that it is as an element of this dtype."""
    own = torch.float64 if isinstance(value, float) or abs(value) >= 2**63 else None
    rounded = torch.tensor(value, dtype=own).to(dtype).item()
    return math.nan if rounded != rounded else rounded


def full(value: Any, shape: Shape, dtype: torch.dtype) -> Node:
    if isinstance(value, sympy.Basic):
        value = number(value)
    if isinstance(value, Node):
        return views.expand(cast(value, dtype), shape)
    return views.expand(make(_FULL, (literal(value, dtype), dtype), (), dtype), shape)


def positions(count: Size, axis: int = 0, rank: int = 1) -> Node:
    """0 to ``count - 1`` along one axis."""
    shape = sizes.with_size((1,) * rank, axis, count)
    return views.reshape(make(_POSITIONS, (count,), (count,), torch.int64), shape)


def wrapped(indices: Node, size: Size) -> Node:
    """With those that are negative counted from the end."""
    return arithmetic(_WRAP, cast(indices, torch.int64), size)
