"""Attention, given as one op or spelt as a product, a softmax and a product."""

import functools
import math
from typing import Any

import torch

import fractile as ft
from fractile._language.sizes import is_one
from fractile._language.tile import Tile
from fractile._torch.graph import maps, products, rows, sizes, views
from fractile._torch.graph.nodes import (
    Graph,
    Node,
    Op,
    Role,
    Shape,
    Type,
    assume_other_than,
    items,
    ordered,
    users_of,
)
from fractile.ops._attending.problem import Problem


def _attend(
    outs: list[Any], q: Tile, k: Tile, v: Tile, mask: Tile | None, causal: bool, scale: Any
) -> None:
    """Decoding has a form of its own, which needs to know that there is one query."""
    out, lse = outs
    out = ft.empty_like(q, (*q.shape[:-1], v.shape[-1])) if out is None else ft.swapaxes(out, 1, 2)

    def on(rows: int | slice) -> None:
        def part(x: Any) -> Any:
            if x is None or is_one(x.shape[2]):
                return x
            return ft.expand_dims(x[:, :, rows], 2) if isinstance(rows, int) else x

        Problem(part(q), k, v, part(mask), causal, scale).attend(part(out), part(lse))

    if isinstance(q.shape[2], int):
        on(slice(None))
    else:
        ft.when(q.shape[2] == 1)(lambda: on(0))
        ft.when(q.shape[2] > 1)(lambda: on(slice(None)))


ATTENTION = Op("attention", Role.WHOLE, _attend)
_UNLESS_VACANT = maps.map_op("vacant", lambda x, lse: ft.where(lse == -math.inf, math.nan, x))
_NOT = maps.map_op("not", lambda x: ~x)


def _unrepeated(x: Node) -> Node:
    """Keys or values whose heads were each repeated, to be as many as those of the queries."""
    wide = x.operands[0] if x.op is views.RESHAPE else x
    if wide.op is not views.EXPAND or wide.shape[-2:] != x.shape[-2:]:
        return x
    small = wide.operands[0]
    if small.shape != sizes.with_size(wide.shape, wide.ndim - 3, 1):
        return x
    heads = sizes.plain(x.shape[1] // wide.shape[-3])
    if sizes.plain(heads * wide.shape[-3]) != x.shape[1]:
        return x
    return views.reshape(small, sizes.with_size(x.shape, 1, heads))


def in_four_axes(x: Node, batch: Shape) -> Node:
    """``batch`` is all that comes before the heads."""
    if len(batch) <= 1:
        return views.with_rank(x, 4)
    x = views.with_rank(x, len(batch) + 3)
    return views.reshape(
        views.expand(x, batch + x.shape[-3:]), (sizes.product(batch), *x.shape[-3:])
    )


def attention(
    q: Node, k: Node, v: Node, mask: Node | None, causal: bool, scale: float | None, shape: Shape
) -> list[Node]:
    """The result, stored with its heads side by side, and the logarithms of the sums."""
    k, v = (_unrepeated(in_four_axes(x, shape[:-3])) for x in (k, v))
    q = in_four_axes(views.expand(q, shape[:-1] + q.shape[-1:]), shape[:-3])
    if mask:
        mask = views.unexpanded(in_four_axes(mask, shape[:-3]))
    batch, heads, count, _ = q.shape
    types = [
        Type((batch, count, heads, shape[-1]), q.dtype),
        Type((batch, heads, count), maps.working(q.dtype)),
    ]
    out, lse = items(ATTENTION, (q, k, v, mask, causal, scale), types)
    return [views.reshape(views.move_axis(out, 2, 1), shape), views.reshape(lse, shape[:-1])]


def _value_of(x: Any) -> Any:
    """The number that it is, if it is the same everywhere."""
    while isinstance(x, Node) and (x.role is Role.VIEW or x.op.name == "full"):
        x = x.args[0]
    return x if isinstance(x, int | float) else None


def _is_scores(x: Any) -> bool:
    """Whether it may come from a product, through what ``_scores`` takes."""
    if not isinstance(x, Node):
        return False
    passing = (maps.CAST, maps.MUL, maps.DIV, maps.ADD, maps.WHERE, views.RESHAPE)
    return x.op is products.MATMUL or (
        x.op in passing
        and any(_is_scores(own) for own in x.operands if own.shape[-2:] == x.shape[-2:])
    )


def _scores(x: Node) -> tuple[Node, float, list[Node]] | None:
    """The product, its factor, and the masks: floats that are added, or booleans that keep."""
    if x.op is products.MATMUL:
        return (x, 1.0, []) if x.args[1].dtype is x.args[0].dtype else None
    sources = [own for own in x.operands if own.shape[-2:] == x.shape[-2:] and _is_scores(own)]
    source = sources[0] if sources else None
    if not source or not x.dtype.is_floating_point or not (found := _scores(source)):
        return None
    product, scale, masks = found
    others = [own for own in x.args if own is not source]
    if x.op is views.RESHAPE:
        return (
            product,
            scale,
            [views.reshape(views.expand(m, source.shape), x.shape) for m in masks],
        )
    if source.shape != x.shape or len(others) != len(x.args) - 1:
        return None
    if x.op is maps.CAST:
        return found
    if x.op is maps.ADD and isinstance(others[0], Node):
        return product, scale, [*masks, others[0]]
    if x.op is maps.WHERE and _value_of(others[1]) == -math.inf:
        keeps = others[0] if x.args[1] is source else maps.arithmetic(_NOT, others[0])
        return product, scale, [*masks, keeps]
    factor = _value_of(others[0])
    is_scaling = x.op is maps.MUL or (x.op is maps.DIV and x.args[0] is source)
    if is_scaling and not masks and factor and 0 < factor < math.inf:
        return product, scale * factor if x.op is maps.MUL else scale / factor, masks
    return None


def _both(mask: Node, other: Node) -> Node:
    if mask.dtype is torch.bool:
        mask = maps.apply(maps.WHERE, torch.float32, mask, 0.0, -math.inf)
    if other.dtype is torch.bool:
        return maps.apply(maps.WHERE, mask.dtype, other, mask, -math.inf)
    return maps.apply(maps.ADD, torch.promote_types(mask.dtype, other.dtype), mask, other)


def recognise_attention(graph: Graph) -> None:
    """Weights that something else reads are stored anyway, and stay as they are."""
    users, roots = users_of(ordered(graph.roots)), set(graph.roots)

    def weights_of(x: Node) -> list[Node]:
        """From the left operand down to the softmax."""
        is_passing = x.op is maps.CAST or (
            x.op is views.RESHAPE and x.shape[-2:] == x.args[0].shape[-2:]
        )
        return [x, *weights_of(x.args[0])] if is_passing else [x]

    def rule(old: Node, node: Node) -> Node:
        if node.op is not products.MATMUL or not node.args[1].dtype.is_floating_point:
            return node
        softmax = weights_of(node.args[0])[-1]
        if softmax.op is not rows.SOFTMAX or softmax.args[0] != (softmax.ndim - 1,):
            return node
        is_private = all(len(users[x]) == 1 and x not in roots for x in weights_of(old.args[0]))
        if not is_private or not (found := _scores(softmax.args[1])):
            return node
        (product, scale, masks), batch = found, softmax.shape[:-2]
        if sizes.product(node.shape[:-2]) != sizes.product(batch):
            return node

        def in_batch(x: Node, own: Node) -> Node:
            wide = views.expand(x, own.shape[:-2] + x.shape[-2:])
            return views.reshape(wide, batch + x.shape[-2:])

        q, v = in_batch(product.args[0], product), in_batch(node.args[1], node)
        k = _keys(in_batch(product.args[1], product))
        mask = functools.reduce(_both, masks) if masks else None
        out, lse = attention(q, k, v, mask, False, scale, batch + node.shape[-2:])
        if masks:
            assume_other_than(v.shape[-2], 0)
            out = maps.arithmetic(_UNLESS_VACANT, out, views.reshape(lse, (*lse.shape, 1)))
        return views.reshape(maps.cast(out, node.dtype), node.shape)

    graph.rewrite(rule)


def _keys(columns: Node) -> Node:
    """Transposes below a reshape of the batch axes, where repeated heads can be seen."""
    if columns.op is views.RESHAPE and columns.args[0].shape[-2:] == columns.shape[-2:]:
        turned = views.transposed(columns.args[0])
        return views.reshape(turned, columns.shape[:-2] + turned.shape[-2:])
    return views.transposed(columns)
