"""Merges the products that share an input, and packs or quantises their weights."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import torch

from fractile._targets.target import Target
from fractile._torch.graph import maps, products, rows, views
from fractile._torch.graph.nodes import Graph, Node, make, ordered, users_of
from fractile._torch.planning.constants import PACK, fixed_nodes

# Gives ``ft.quantize``'s keywords for a layer's name, or None.
Quantize = Callable[[str], Mapping[str, Any] | None]


def _options(product: Node, quantize: Quantize) -> tuple[tuple[str, Any], ...] | None:
    """Only linear layers are quantised, and only while they hold floats."""
    is_linear = "conv" not in product.source.op and product.args[1].dtype.is_floating_point
    chosen = quantize(product.source.module) if is_linear else None
    return None if chosen is None else tuple(sorted(chosen.items()))


def _is_layer(node: Node, fixed: set[Node]) -> bool:
    if node.op is not products.MATMUL or node in fixed:
        return False
    return node.args[1] in fixed and node.args[1].ndim == 2


def merge_products(graph: Graph, quantize: Quantize) -> None:
    """One wide product reads its input once, and rounds it once if it is quantised."""
    nodes = ordered(graph.roots)
    fixed, users, roots = fixed_nodes(graph, nodes), users_of(nodes), set(graph.roots)

    def bias_of(product: Node) -> Node | None:
        [user, *others] = users[product] or [product]
        if others or product in roots or user.op is not maps.ADD or user.args[0] is not product:
            return None
        bias = user.args[1]
        is_row = bias in fixed and bias.shape == (1, product.shape[1])
        return bias if is_row and bias.dtype is user.dtype is product.dtype else None

    families: dict[object, list[Node]] = defaultdict(list)
    for node in nodes:
        if _is_layer(node, fixed):
            key = node.args[0], node.args[1].dtype, node.dtype, _options(node, quantize)
            families[key].append(node)
    # By the node that each layer ends in: its own product, and all of the family.
    ends = {
        users[own][0] if bias_of(own) else own: (own, family)
        for family in families.values()
        if len(family) > 1
        for own in family
    }

    def rule(old: Node, node: Node) -> Node:
        if old not in ends:
            return node
        own, family = ends[old]
        x = (node if old is own else node.args[0]).args[0]
        weights = views.transposed(
            rows.concatenate([views.transposed(p.args[1]) for p in family], 0)
        )
        wide = make(products.MATMUL, (x, weights), (x.shape[0], weights.shape[1]), own.dtype)
        if any(map(bias_of, family)):
            biases = [bias_of(p) or maps.full(-0.0, (1, p.shape[1]), p.dtype) for p in family]
            wide = maps.arithmetic(maps.ADD, wide, rows.concatenate(biases, 1))
        start = sum(p.shape[1] for p in family[: family.index(own)])
        return views.narrow(wide, 1, start, own.shape[1])

    graph.rewrite(rule)


def pack_weights(graph: Graph, quantize: Quantize, target: Target) -> None:
    """Panels suit the CPU alone."""
    fixed = fixed_nodes(graph, ordered(graph.roots))
    has_panels = target.compiles and not target.is_modelled

    def rule(old: Node, node: Node) -> Node:
        how: Any = None
        if _is_layer(old, fixed):
            is_decoded = node.dtype.is_floating_point and not node.args[1].dtype.is_floating_point
            how = _options(old, quantize)
            if how is None and has_panels:
                how = "codes" if is_decoded and node.dtype is not torch.float64 else "panels"
        elif node.op is products.CONVOLUTION and old not in fixed and old.args[1] in fixed:
            how = "filter" if has_panels and node.ndim == 4 and node.args[-1] == 1 else None
        if how is None:
            return node
        x, w, *rest = node.args
        return make(node.op, (x, make(PACK, (w, how), w.shape, w.dtype), *rest), *node.types[0])

    graph.rewrite(rule)
