"""Replaces one region of a graph with a call of its kernel."""

import operator
from typing import Any

import torch
from torch import fx

import fractile as ft
from fractile._torch.grouping import role_of, value_of
from fractile._torch.lowerings import STATIC_OPS, Role
from fractile._torch.recipes import Output, Recipe, Step, Use, kernel_of
from fractile._torch.rehearsal import hint
from fractile._types.annotations import Variation
from fractile._types.dtypes import as_dtype
from fractile.ops._define import ANY
from fractile.ops._matmul import ROW_CLASSES


def _inputs(node: fx.Node) -> list[fx.Node]:
    return node.all_input_nodes[:1] if role_of(node) is Role.VIEW else node.all_input_nodes


def _variation(operand: fx.Node, first: fx.Node) -> Variation:
    value = value_of(operand)
    if not isinstance(value, torch.Tensor) or first.target in STATIC_OPS:
        return None
    is_left = "mm" in str(first.target) and operand is first.args[-2]
    return tuple(
        None if isinstance(size, int) else ROW_CLASSES if is_left and axis == -2 else ANY
        for axis, size in enumerate(value.shape, start=-value.ndim)
    )


def _step(node: fx.Node, uses: dict[fx.Node, Use]) -> Step:
    def frozen(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return tuple(map(frozen, argument))
        return uses[argument] if isinstance(argument, fx.Node) else argument

    if role_of(node) is Role.VIEW:
        sizes = [size if isinstance(size, int) else -1 for size in value_of(node).shape]
        args = frozen([node.args[0], sizes])
    else:
        args = frozen(node.args)
    kwargs = frozen(list(node.kwargs.items()))
    return Step(node.target, args, kwargs, as_dtype(value_of(node).dtype), repr((args, kwargs)))


def _output(node: fx.Node, use: Use) -> Output:
    value = value_of(node)
    order = sorted(range(value.ndim), key=lambda axis: -hint(value.stride(axis)))
    return Output(use, tuple(order))


def _stand_in(operand: fx.Node) -> object:
    value = value_of(operand)
    if not isinstance(value, torch.Tensor):
        return ft.Scalar(ft.DT_FP32)
    return ft.Tensor(list(map(hint, value.shape)), value.dtype)


def replace(nodes: list[fx.Node]) -> fx.Node | None:
    """Gives the call. It gives None, and changes nothing, if the language refuses what they do."""
    # PyTorch makes the views that are needed outside, so that they alias as they should.
    while role_of(nodes[-1]) is Role.VIEW:
        nodes = nodes[:-1]
    inside = set(nodes)
    views = [node for node in nodes if role_of(node) is Role.VIEW]

    def escapes(node: fx.Node) -> bool:
        return any(user not in inside or (user in views and escapes(user)) for user in node.users)

    results = [node for node in nodes if node not in views and escapes(node)]
    operands = list(dict.fromkeys(o for node in nodes for o in _inputs(node) if o not in inside))
    uses = {node: Use(number) for number, node in enumerate([*operands, *nodes])}
    recipe = Recipe(
        str(nodes[0].target).split(".")[1].strip("_"),
        tuple(_variation(operand, nodes[0]) for operand in operands),
        tuple(_step(node, uses) for node in nodes),
        tuple(_output(node, uses[node]) for node in results),
    )
    kernel = kernel_of(recipe)
    try:
        kernel._text(kernel._bind(tuple(map(_stand_in, operands)), {}))
    except ft.Error:
        return None

    graph = nodes[0].graph
    with graph.inserting_before(after := nodes[-1].next):
        call = graph.call_function(kernel, tuple(operands), name=recipe.name)
        for number, node in enumerate(results):
            result = graph.call_function(operator.getitem, (call, number))
            node.replace_all_uses_with(result, propagate_meta=True)
    for view in views:
        if escapes(view):
            after.prepend(view)
    for node in reversed(nodes):
        if not node.users:
            graph.erase_node(node)
    return call
