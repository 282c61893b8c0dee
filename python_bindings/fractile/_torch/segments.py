"""Cuts a functional graph into runs of ops that we take, and replaces each with one call.

Views belong to no run. Each run that reads one makes it again, and so does PyTorch.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols

from fractile._torch.aten.importer import Importer, memory_order
from fractile._torch.aten.recording import Fakes
from fractile._torch.aten.rules import need
from fractile._torch.aten.values import Value, mapped
from fractile._torch.graph.nodes import UnsupportedError, spelling
from fractile._torch.graph.views import inverse
from fractile._torch.rehearsal import eager_agrees, hint

_COPY = torch.ops.aten.copy_.default


# Marks a result of the graph, or an input, whose axes need not be in the order that PyTorch says.
ANY_ORDER = "fractile_any_order"


def is_image(node: fx.Node) -> bool:
    return getattr(node.meta.get("val"), "ndim", 0) == 4


def expected_order(node: fx.Node) -> list[int]:
    """That in which PyTorch's own ops must be given it."""
    example = node.meta["val"]
    return sorted(range(example.ndim), key=lambda axis: -hint(example.stride(axis)))


def in_order(x: torch.Tensor, order: list[int]) -> torch.Tensor:
    return x.permute(order).contiguous().permute(inverse(order))


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return (
        getattr(node.target, "is_view", False) or node.target is torch.ops.aten._unsafe_view.default
    )


def is_number(node: fx.Node) -> bool:
    return isinstance(
        node.meta.get("val"), int | float | torch.SymInt | torch.SymFloat | torch.SymBool
    )


def _is_mutation(node: fx.Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


class Judge:
    """Says why an op stays with PyTorch, by importing it alone."""

    def __init__(self, graph: fx.Graph) -> None:
        self._fakes = Fakes(graph)
        self._importer = Importer(self._fakes)
        self._verdicts: dict[object, str | None] = {}

    def _try(self, node: fx.Node, used: list[int]) -> None:
        def operand(own: fx.Node) -> Any:
            return mapped(lambda x: self._importer.argument("", x), own.meta.get("val"))

        args, kwargs = fx.map_arg((node.args, node.kwargs), operand)
        result = self._importer.follow(node, args, dict(kwargs))
        for own in [result[i] for i in used] if isinstance(result, tuple) else [result]:
            if isinstance(own, Value):
                own.cell.read()
                is_dense = (
                    is_view(node) or node.target is _COPY or memory_order(own.like) is not None
                )
                need(is_dense, "its result has gaps")
        need(is_view(node) or eager_agrees(node), "eager refuses it")

    def objection(self, node: fx.Node) -> str | None:
        if node.target is operator.getitem:
            return self.objection(node.all_input_nodes[0])
        try:
            need(isinstance(node.target, torch._ops.OpOverload), "it is not an ATen op")
            need(node.target.namespace in ("aten", "prims", "fractile"), "it is a custom op")  # type: ignore[union-attr]
            writes_input = node.target is _COPY and node.all_input_nodes[0].op == "placeholder"
            need(writes_input or not _is_mutation(node), "it writes in place")
            used = sorted({user.args[1] for user in node.users if user.target is operator.getitem})  # type: ignore[type-var]
            examples = fx.map_arg(
                (node.args, list(node.kwargs.items())), lambda x: x.meta.get("val")
            )
            key = node.target, spelling(mapped(self._fakes.ours, (examples, used)))
            if key not in self._verdicts:
                self._verdicts[key] = None
                try:
                    self._try(node, used)  # type: ignore[arg-type]
                except UnsupportedError as error:
                    self._verdicts[key] = str(error)
        except UnsupportedError as error:
            return str(error)
        return self._verdicts[key]


class Cutter:
    """Builds the new graph, which takes a list of its inputs and empties it. ``wrap`` makes the
    callable for a run, from a module of its ops. A new run begins at each of the ``starts``."""

    def __init__(
        self, module: fx.GraphModule, wrap: Callable[[fx.GraphModule], Any], starts: set[fx.Node]
    ) -> None:
        self._module, self._wrap, self._starts = module, wrap, starts
        self._graph, self._judge = fx.Graph(), Judge(module.graph)
        given = self._graph.placeholder("inputs")
        self._new: dict[fx.Node, fx.Node] = {
            node: self._graph.call_function(operator.getitem, (given, number))
            for number, node in enumerate(module.graph.find_nodes(op="placeholder"))
        }
        self._graph.call_method("clear", (given,))
        # The images that are in whichever order they were computed in.
        self._unordered = {node for node in self._new if node.meta.get(ANY_ORDER)}
        self._run: dict[fx.Node, None] = {}
        self._symbols = {
            node.meta["val"].node.expr: node
            for node in module.graph.find_nodes(op="placeholder")
            if isinstance(node.meta.get("val"), torch.SymInt)
        }
        # The ops that stay with PyTorch, with the reasons.
        self.kept: dict[fx.Node, str] = {}

    def _outside(self, node: fx.Node) -> fx.Node:
        if node in self._run:
            self._close()
        if node not in self._new:
            self._new[node] = self._graph.node_copy(node, self._operand)
        return self._new[node]

    def _operand(self, node: fx.Node) -> fx.Node:
        own = self._outside(node)
        if node not in self._unordered:
            return own
        return self._graph.call_function(in_order, (own, expected_order(node)))

    def _result(self, node: fx.Node) -> fx.Node:
        is_saved = node.op != "placeholder" and node.meta.get(ANY_ORDER)
        return self._outside(node) if is_saved else self._operand(node)

    def _is_needed(self, node: fx.Node, run: dict[fx.Node, None]) -> bool:
        return any(
            self._is_needed(user, run)
            if is_view(user) and user not in self.kept
            else user not in run
            for user in node.users
        )

    def _close(self, ends_stage: bool = False) -> None:
        run, self._run = self._run, {}
        if not run:
            return
        graph = fx.Graph()
        given: list[fx.Node] = []
        inner: dict[fx.Node, fx.Node] = {}

        def inside(node: fx.Node) -> fx.Node:
            is_free = (is_view(node) or is_number(node)) and node.op == "call_function"
            if node in inner:
                return inner[node]
            if node in run or node.op == "get_attr" or (is_free and node not in self.kept):
                inner[node] = graph.node_copy(node, inside)
            else:
                with graph.inserting_after(inner[given[-1]]) if given else graph.inserting_before():
                    inner[node] = graph.placeholder(node.name)
                inner[node].meta = node.meta | {ANY_ORDER: node in self._unordered}
                given.append(node)
            return inner[node]

        for node in run:
            inside(node)
        for symbol in free_symbols([own.meta["val"] for own in given]):
            if symbol in self._symbols:
                inside(self._symbols[symbol])
        results = [
            node
            for node in run
            if isinstance(node.meta.get("val"), torch.Tensor)
            and node.target is not _COPY
            and self._is_needed(node, run)
        ]
        graph.output([inner[node] for node in results])
        for node in results:
            users = {user.op == "output" for user in node.users if user not in run}
            is_hidden = node.meta.get(ANY_ORDER) or True not in users
            is_free = is_image(node) and is_hidden and (ends_stage or users == {True})
            inner[node].meta[ANY_ORDER] = is_free
            self._unordered |= {node} if is_free else set()
        function = self._wrap(fx.GraphModule(self._module, graph))
        call = self._graph.call_function(
            function, tuple(map(self._outside, given)), name="fractile"
        )
        for number, node in enumerate(results):
            self._new[node] = self._graph.call_function(operator.getitem, (call, number))
        self._new |= {
            node: self._outside(node.all_input_nodes[0]) for node in run if node.target is _COPY
        }

    def cut(self) -> fx.GraphModule:
        for node in self._module.graph.nodes:
            if node in self._starts:
                self._close(ends_stage=True)
            if node.op == "output":
                self._close()
                self._graph.node_copy(node, self._result)
            elif node.op in ("placeholder", "get_attr"):
                continue
            elif is_number(node):
                if free_symbols(node.meta["val"]) - self._symbols.keys() or node.is_impure():
                    self.kept[node] = "it gives a Python number"
                    self._outside(node)
            elif objection := self._judge.objection(node):
                self.kept[node] = objection
                if _is_mutation(node):
                    self._close()
                self._outside(node)
            elif not is_view(node):
                self._run[node] = None
        return fx.GraphModule(self._module, self._graph)
