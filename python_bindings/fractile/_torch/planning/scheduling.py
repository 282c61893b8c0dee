"""Puts a graph's kernels in order, with the state's changes where a failure can undo them."""

import math
from collections import Counter
from collections.abc import Sequence

import sympy
import torch
from tqdm import tqdm

from fractile._models.model import Call
from fractile._models.plan import Plan, PlanKernel
from fractile._models.schedule import Home, Input, Output, Schedule, Signature, Step
from fractile._targets.target import Target
from fractile._torch.graph import maps, views
from fractile._torch.graph.attention import recognise_attention
from fractile._torch.graph.moments import take_moments_in_convolutions
from fractile._torch.graph.nodes import (
    Graph,
    Node,
    Role,
    Source,
    Type,
    coming_from,
    number,
    ordered,
    users_of,
)
from fractile._torch.planning.constants import fixed_nodes
from fractile._torch.planning.formulas import Formulas
from fractile._torch.planning.grouping import find_groups
from fractile._torch.planning.memory import Memory, known
from fractile._torch.planning.recipes import Recipe, kernel_of, operands_of, updating
from fractile._torch.planning.weights import Quantize, merge_products, pack_weights
from fractile._types.dtypes import as_dtype
from fractile._types.errors import CompileError, Error


def _copy(x: Node) -> Node:
    """A node of its own, which no other equals."""
    with coming_from(x.source._replace(position=math.inf)):
        return Node(maps.COPY, (x,), x.types)


def _give_strides(_: Node, node: Node) -> Node:
    if node.op is not views.RESHAPE or views.place_of(node):
        return node
    inner = node.operands[0]
    return views.reshape(Node(maps.COPY, (inner,), inner.types), node.shape)


def _unshaped(x: Node) -> Node:
    return x.operands[0] if x.op is views.RESHAPE else x


class Scheduler:
    def __init__(self, graph: Graph, target: Target, quantize: Quantize = lambda _: None) -> None:
        self._graph, self._target = graph, target
        recognise_attention(graph)
        merge_products(graph, quantize)
        pack_weights(graph, quantize, target)
        take_moments_in_convolutions(graph)
        graph.rewrite(_give_strides)
        self._fixed = fixed_nodes(graph, ordered(graph.roots))
        self._separate_results()
        self._formulas = Formulas(graph.arguments)
        self._memory = Memory(graph, self._fixed, self._formulas)
        self._kernels: list[PlanKernel] = []
        self._numbers: dict[Recipe, int] = {}
        self._names: Counter[str] = Counter()
        self._steps: list[Step] = []
        self._undoing: list[Step] = []
        self.calls: list[Call] = []

    @property
    def constants(self) -> set[Node]:
        """While these live, another graph of the same weights shares their values."""
        return self._fixed & self._memory.numbers.keys()

    def _separate_results(self) -> None:
        """Each output gets memory of its own, and no state is read while another is replaced."""
        graph, taken = self._graph, set()
        for i, (node, order) in enumerate(graph.outputs):
            base = _unshaped(node)
            is_state = bool(graph.updates) and base.role is Role.UPDATE
            if (
                base.role in (Role.LEAF, Role.VIEW)
                or is_state
                or base in taken
                or base in self._fixed
            ):
                graph.outputs[i] = _copy(node), order
            taken.add(base)
        for own, node in graph.updates.items():
            if views.base_of(node) in graph.updates:
                graph.updates[own] = _copy(node)

    def _check_sizes(self, nodes: list[Node]) -> None:
        """PyTorch traces as if each dynamic size were 2 or more, so slices are checked again."""
        for guard in self._graph.guards:
            self._formulas.require(guard)
        if self._graph.small_symbols:
            self._formulas.require_among(self._graph.may_be_small, self._graph.small_symbols)
        for size in dict.fromkeys(size for node in nodes for size in node.shape):
            if not isinstance(size, int | sympy.Symbol):
                self._formulas.require_at_least(size, 0)
        for node in nodes:
            if node.op is views.SLICE:
                x, axis, start, step = node.args
                self._formulas.require_at_least(start, 0)
                last = start + (node.shape[axis] - 1) * step
                self._formulas.require_at_least(x.shape[axis] - last, 1)

    def _in_place(self, groups: list[list[Node]]) -> dict[Node, Node]:
        """The updates that may write into the state itself, with that state."""
        turns = {group[-1]: turn for turn, group in enumerate(groups)}
        last_read = {
            views.base_of(x): turn for turn, group in enumerate(groups) for x in operands_of(group)
        } | {views.base_of(node): len(groups) for node in self._graph.updates.values()}
        found = {}
        for state, node in self._graph.updates.items():
            chain = []
            while node.role is Role.UPDATE and node in turns:
                old, *others = node.operands
                if last_read[views.base_of(old)] > turns[node] or old in map(views.base_of, others):
                    break
                chain.append(node)
                node = old
            if node is state:
                found.update(dict.fromkeys(chain, state))
        return found

    def _kernel(self, recipe: Recipe, source: Source) -> int:
        if recipe not in self._numbers:
            self._names[recipe.name] += 1
            count = self._names[recipe.name]
            name = recipe.name + f"#{count}" * (count > 1)
            try:
                self._kernels.append(kernel_of(recipe, name, self._target))
            except Error as error:
                reason = str(error).partition("\n")[0].partition(": ")[2] or str(error)
                raise CompileError._at(f"cannot compile {source}: {reason}") from error
            self._numbers[recipe] = len(self._numbers)
        return self._numbers[recipe]

    def _step(self, members: Sequence[Node], outs: Sequence[Node | None], source: Source) -> Step:
        operands = list(map(self._memory.describe, operands_of(members)))
        written = [self._memory.describe(own) if own else None for own in outs]
        recipe = Recipe.of(
            members, [own for _, own in operands], [own[1] if own else None for own in written]
        )
        arguments = [view for view, _ in (*operands, *filter(None, written))]
        return Step(self._kernel(recipe, source), arguments, str(source))

    def _add(self, members: Sequence[Node], outs: Sequence[Node | None], source: Source) -> None:
        self._steps.append(step := self._step(members, outs, source))
        self.calls.append(Call(source.module, self._kernels[step.kernel].name))

    def _update(self, node: Node, state: Node | None) -> None:
        _, values, *where = node.args
        if state is None:
            self._add([Node(updating(node.op, "copy"), node.args, ())], [node], node.source)
            return
        self._memory.describe(state)
        self._memory.numbers[node] = self._memory.numbers[state]
        journal = _copy(values)
        write = Node(updating(node.op, "journal"), (None, values, *where), ())
        self._add([write], [state, journal], node.source)
        undo = Node(updating(node.op, "undo"), (None, journal, *where), ())
        # A kernel that fails has written nothing.
        self._undoing.append(
            self._step([undo], [state], node.source)._replace(undoes=len(self._steps))
        )

    def _signature(self) -> tuple[Signature, list[Node], list[Node]]:
        """With the inputs and the outputs as their callers see them."""
        graph, inputs, given = self._graph, [], []
        for i, (name, value) in enumerate(graph.arguments):
            is_number = not isinstance(value, Node)
            x = Node(number(value).op, (), (Type((), torch.int64),)) if is_number else value
            self._memory.place(base := views.base_of(x), Home.INPUT, i)
            shape = list(map(known, x.shape))
            inputs.append(Input(name, as_dtype(x.dtype), shape, base in graph.updates, is_number))
            given.append(x)
        for i, (node, _) in enumerate(graph.outputs):
            self._memory.place(_unshaped(node), Home.OUTPUT, i)
        outputs = [Output(as_dtype(node.dtype), order) for node, order in graph.outputs]
        results = [views.permute(node, views.inverse(order)) for node, order in graph.outputs]
        return Signature(inputs, outputs), given, results

    def plan(self, name: str) -> Plan:
        graph = self._graph
        signature, given, results = self._signature()
        self._check_sizes(nodes := ordered(graph.roots))
        computed, users = [node for node in nodes if node not in self._fixed], users_of(nodes)
        groups = find_groups(computed, set(graph.roots))
        in_place = self._in_place(groups)
        for members in tqdm(
            groups, f"compiling {name}", unit="step", leave=False, disable=None, delay=1
        ):
            last = members[-1]
            if last.role is Role.UPDATE:
                self._update(last, in_place.get(last))
            elif len(last.types) == 1:
                anchor = min(members, key=lambda own: (own.role is Role.MAP, -own.source.position))
                self._add(members, [last], anchor.source)
            else:
                read = {item.args[1]: item for item in users[last]}
                self._add(members, list(map(read.get, range(len(last.types)))), last.source)
        for state, node in graph.updates.items():
            if in_place.get(node) is not state:
                self._add([_copy(node)], [state], node.source)
        inputs, outputs = ([self._memory.describe(x)[0] for x in own] for own in (given, results))
        formulas, steps = self._formulas, self._steps + self._undoing
        schedule = Schedule(
            signature, formulas.sizes, formulas.checks, self._memory.buffers, inputs, outputs, steps
        )
        return Plan(self._target, schedule, self._kernels, self._memory.constants)
