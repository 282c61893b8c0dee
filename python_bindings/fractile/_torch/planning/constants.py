"""Computes, once, what does not depend on a model's inputs."""

import weakref
from typing import Any

import torch

import fractile as ft
from fractile._torch.graph import sizes, views
from fractile._torch.graph.nodes import Graph, Node, Op, Role, ordered
from fractile._torch.planning.recipes import Recipe, updating

# The operand of a product, in the form that its second argument names.
PACK = Op("pack", Role.MOVE)

# Graphs that have the same leaves share these.
_values: "weakref.WeakKeyDictionary[Node, Any]" = weakref.WeakKeyDictionary()


def _is_literal(argument: Any) -> bool:
    if isinstance(argument, tuple):
        return all(map(_is_literal, argument))
    return not hasattr(argument, "free_symbols")


def fixed_nodes(graph: Graph, nodes: list[Node]) -> set[Node]:
    fixed = graph.known.keys() - graph.updates.keys()
    for node in nodes:
        is_static = bool(node.types) and sizes.is_static(node.shape) and _is_literal(node.args)
        if node.role is not Role.LEAF and is_static and fixed.issuperset(node.operands):
            fixed.add(node)
    return fixed


def _view(node: Node, x: torch.Tensor) -> torch.Tensor:
    if node.op is views.SLICE:
        _, axis, start, step = node.args
        return x[(*[slice(None)] * axis, slice(start, start + node.shape[axis] * step, step))]
    if node.op is views.PERMUTE:
        return x.permute(node.args[1])
    return x.expand(node.shape) if node.op is views.EXPAND else x.reshape(node.shape)


def _pack(node: Node, w: torch.Tensor) -> Any:
    how = node.args[1]
    if how == "codes":
        return ft.Quantized.from_codes(w, torch.ones(w.shape[1]), bits=8)
    if isinstance(how, str):
        return ft.prepack(w, filter=how == "filter")
    try:
        return ft.quantize(w, **dict(how))
    except (ft.ArgumentError, TypeError) as error:
        reason = str(error).partition("\n")[0].rpartition(": ")[2]
        layer = node.source.module or "the model"
        raise ft.ArgumentError._at(f"cannot quantise {layer} with {dict(how)}: {reason}") from None


def _interpreted(node: Node, values: dict[Node, Any]) -> Any:
    outs = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in node.types]
    op = updating(node.op, "copy") if node.role is Role.UPDATE else node.op
    Recipe.interpret(op, node, [values[x] for x in dict.fromkeys(node.operands)], outs)
    return outs[0] if len(outs) == 1 else outs


def value_of(graph: Graph, wanted: Node) -> Any:
    """A dense tensor or a blocked one, which shares no memory with the module."""
    if wanted not in _values:
        values: dict[Node, Any] = {}
        for node in ordered([wanted]):
            if node.role is Role.LEAF:
                values[node] = graph.known[node].tensor
            elif node.role is Role.ITEM:
                values[node] = values[node.args[0]][node.args[1]]
            elif node.role is Role.VIEW or node.op is PACK:
                values[node] = (_pack if node.op is PACK else _view)(node, values[node.args[0]])
            else:
                values[node] = _interpreted(node, values)
        value = values[wanted]
        is_own = wanted.role is not Role.LEAF
        _values[wanted] = value if is_own else value.clone(memory_format=torch.contiguous_format)
    return _values[wanted]


def name_of_constant(graph: Graph, node: Node) -> str:
    """The weights that it is made of."""
    names = [graph.known[own].name for own in ordered([node]) if own.role is Role.LEAF]
    return "+".join(names) or node.op.name
