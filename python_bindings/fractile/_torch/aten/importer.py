"""Follows a graph of ATen ops, with its views and its writes, and builds ours."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from fractile._torch.aten import arithmetic, decompositions, layers, lookups, shapes, training  # noqa: F401
from fractile._torch.aten.recording import Fakes, Recording, Slot, decomposition_of, record
from fractile._torch.aten.rules import RULES, need
from fractile._torch.aten.values import Cell, Like, Missing, Value, mapped
from fractile._torch.graph import maps, sizes, views
from fractile._torch.graph.nodes import (
    Argument,
    Graph,
    Known,
    Node,
    Shape,
    Source,
    UnsupportedError,
    coming_from,
    guarding,
    leaf,
    spelling,
)

aten = torch.ops.aten

_IGNORED = (
    aten._assert_tensor_metadata,
    aten.sym_constrain_range_for_size,
    aten.sym_constrain_range,
)
# These take an operand that has no elements.
_OF_NOTHING = (
    aten.cat,
    aten.slice_scatter,
    aten.new_zeros,
    aten.new_ones,
    aten.new_full,
    aten.new_empty,
)
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_DEEPEST = 24


class _AfterFailureError(UnsupportedError):
    """An operand is missing, for a reason that has been given."""


class _Failed(Cell):
    def __init__(self) -> None:
        pass

    def read(self) -> Node:
        raise _AfterFailureError


def name_of_op(node: fx.Node) -> str:
    return str(
        getattr(getattr(node.target, "overloadpacket", node.target), "__name__", node.target)
    )


def memory_order(like: Like) -> list[int] | None:
    """The axes from outermost to innermost, if the elements are dense."""
    order, pitch = [], 1
    left = [axis for axis, size in enumerate(like.shape) if size != 1]
    while inner := [
        axis for axis in left if _as_positive(like.strides[axis]) == _as_positive(pitch)
    ]:
        left.remove(inner[-1])
        order.append(inner[-1])
        pitch = sizes.plain(pitch * like.shape[inner[-1]])
    if 0 in like.shape:
        return list(range(len(like.shape)))
    for axis in (axis for axis, size in enumerate(like.shape) if size == 1):
        # Beside the axis whose stride it has.
        before = [like.strides[own] for own in order]
        order.insert(
            before.index(like.strides[axis]) if like.strides[axis] in before else len(order), axis
        )
    return None if left else order[::-1]


def _as_positive(size: Any) -> Any:
    """PyTorch's strides have ``Max(1, n)`` where a size may be 0."""
    if isinstance(size, int):
        return size
    is_floor = lambda x: type(x).__name__ == "Max" and len(x.args) == 2 and x.args[0] == 1  # noqa: E731
    return sizes.plain(size.replace(is_floor, lambda x: x.args[1]))


class Importer:
    def __init__(self, fakes: Fakes) -> None:
        self.fakes, self.graph = fakes, Graph()
        # Each op that cannot be compiled, with the reason.
        self.problems: list[tuple[Source, str]] = []
        self._cells: dict[Node, Cell] = {}
        self._recordings: dict[object, Recording] = {}
        self._positions, self._depth = itertools.count(), 0

    def _tracked(self, node: Node) -> Cell:
        return self._cells.setdefault(node, Cell(node))

    def argument(self, name: str, example: Any, order: list[int] | None = None) -> Any:
        """A tensor or a number that each call gives. ``order`` stands for the example's strides."""
        like = self.fakes.ours(example)
        if not isinstance(like, Like):
            if isinstance(like, sympy.Basic):
                need(like.is_integer, "a float is dynamic")
                self.graph.arguments.append(Argument(name, like))
            return like
        order = order or memory_order(like)
        strides: Shape | None = like.strides if order is None else None
        order = order or list(range(len(like.shape)))
        node = leaf(object(), tuple(like.shape[axis] for axis in order), like.dtype, strides)
        cell = self._tracked(node).permute(views.inverse(order))
        self.graph.arguments.append(Argument(name, cell.read()))
        return Value(cell, like)

    def known(self, name: str, tensor: torch.Tensor, key: object = None) -> Value:
        """A tensor whose value is at hand. Those of one ``key`` hold the same."""
        like = self.fakes.ours(tensor)
        node = leaf(key or object(), like.shape, like.dtype)
        self.graph.known.setdefault(node, Known(name, tensor.detach()))
        return Value(self._tracked(node), like)

    def finish(self, outputs: Iterable[tuple[Node, list[int]]]) -> Graph:
        self.graph.outputs = [(views.permute(node, order), order) for node, order in outputs]
        last = {node: cell.read() for node, cell in self._cells.items()}
        self.graph.updates = {node: value for node, value in last.items() if value is not node}
        return self.graph

    def run(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        """Goes on past an op that cannot be compiled, to find all such."""
        values: dict[fx.Node, Any] = {}
        given = iter(inputs)
        for node in module.graph.nodes:
            args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "output":
                return args[0]
            stack = node.meta.get("nn_module_stack") or {"": ("", "")}
            source = Source(next(self._positions), list(stack.values())[-1][0], name_of_op(node))
            try:
                with coming_from(source), guarding(self.graph.guards):
                    if node.op == "call_function":
                        values[node] = self.follow(node, args, dict(kwargs))
                    elif node.op == "placeholder":
                        values[node] = next(given)
                    else:
                        held = operator.attrgetter(str(node.target))(module)
                        values[node] = self._constant(held)
            except UnsupportedError as error:
                if not isinstance(error, _AfterFailureError):
                    self.problems.append((source, str(error)))
                values[node] = mapped(self._stand_in, node.meta.get("val"))
        return None

    def _stand_in(self, example: Any) -> Any:
        try:
            like = self.fakes.ours(example)
        except UnsupportedError:
            return Value(_Failed(), Like((), torch.bool, ()))
        return Value(Cell(leaf(object(), *like[:2])), like) if isinstance(like, Like) else like

    def _constant(self, x: Any) -> Any:
        return self.known("constant", x) if isinstance(x, torch.Tensor) else x

    def follow(self, node: fx.Node, args: Any, kwargs: dict[str, Any]) -> Any:
        target, example = node.target, node.meta.get("val")
        if target is operator.getitem and isinstance(args[0], tuple | list):
            return args[0][args[1]]
        mapped(lambda x: isinstance(x, Value) and x.cell.read(), (args, kwargs))
        if isinstance(example, _NUMBERS):
            return self.fakes.ours(example)
        if target is aten._assert_scalar.default:
            self.graph.guards.append(sympy.sympify(args[0]))
            return None
        if isinstance(target, torch._ops.OpOverload):
            return self._call(target, args, kwargs, mapped(self.fakes.ours, example))
        name = name_of_op(node)
        if name == "wrap_with_set_grad_enabled" or (name == "wrap_with_autocast" and not args[2]):
            body = next(i for i, own in enumerate(args) if isinstance(own, fx.GraphModule))
            return self.run(args[body], args[body + 1 :])
        is_autocast = name == "wrap_with_autocast"
        raise UnsupportedError("cast the module instead" if is_autocast else "it is not an ATen op")

    def _call(self, op: Any, args: Any, kwargs: dict[str, Any], likes: Any) -> Any:
        if op.overloadpacket in _IGNORED:
            return None
        if op is aten.copy_.default:
            args[0].cell.write(self._call(aten.copy.default, args, kwargs, likes).cell.read())
            return args[0]
        if isinstance(likes, Like) and 0 in likes.shape:
            return Value(Cell(maps.full(0, likes.shape, likes.dtype)), likes)
        rule = RULES.get(op) or RULES.get(op.overloadpacket)
        results = NotImplemented
        if rule and not any(own.is_out for own in op._schema.arguments):
            results = self._apply(rule, op, args, kwargs, likes)
        if results is NotImplemented:
            return self._decompose(op, args, kwargs, likes)
        if likes is None:
            self.graph.assertions.append(results)
            return None
        if isinstance(likes, Like):
            return self._value(results, likes)
        return tuple(map(self._value, results, likes))

    @staticmethod
    def _apply(rule: Any, op: Any, args: Any, kwargs: dict[str, Any], likes: Any) -> Any:
        def read(x: Any) -> Any:
            if not isinstance(x, Value):
                return x
            need(0 not in x.like.shape or op.overloadpacket in _OF_NOTHING, "an operand is empty")
            return x.cell.read()

        whole = args[: rule.is_view]
        rest, named = mapped(read, (args[len(whole) :], kwargs))
        return rule.function(likes, *whole, *rest, **named)

    @staticmethod
    def _value(result: Node | Cell, like: Like) -> Value:
        if isinstance(result, Node):
            is_right = result.dtype is like.dtype and result.ndim == len(like.shape)
            need(is_right, f"its lowering gives {result.dtype} {list(result.shape)}")
            result = Cell(result)
        return Value(result, like)

    def _decompose(self, op: Any, args: Any, kwargs: dict[str, Any], likes: Any) -> Any:
        function = decomposition_of(op)
        if function is None or self._depth > _DEEPEST:
            is_inner = self._depth and op.namespace == "aten"
            is_random = torch.Tag.nondeterministic_seeded in op.tags
            name = f"it needs {op.overloadpacket.__name__}, which" if is_inner else "it"
            problem = (
                "is random, as in a model that is not in eval()" if is_random else "has no lowering"
            )
            raise UnsupportedError(f"{name} {problem}")
        slots: list[Any] = []

        def described(x: Any) -> Any:
            if isinstance(x, Value):
                slots.append(x)
                return x.like
            return x

        given = mapped(described, (args, kwargs))
        key = op, spelling((given[0], tuple(given[1].items())))
        if key not in self._recordings:
            self._recordings[key] = record(self.fakes, function, *given)
        calls, result = self._recordings[key]

        def fetch(x: Any) -> Any:
            return slots[x.number] if isinstance(x, Slot) else self._constant(x)

        self._depth += 1
        try:
            for own, *arguments, own_likes in calls:
                mapped(described, self._call(own, *mapped(fetch, arguments), own_likes))  # type: ignore[call-arg]
        finally:
            self._depth -= 1
        return _as_described(mapped(fetch, result), likes)


def _as_described(results: Any, likes: Any) -> Any:
    """A decomposition may give other strides than the op, and the ops that follow assume those."""
    if isinstance(likes, Like):
        if results is None:
            return Value(Missing("a result that has no lowering is used"), likes)
        if results.like.dtype is not likes.dtype:
            return Value(Cell(maps.cast(results.cell.read(), likes.dtype)), likes)
        return Value(results.cell, likes)
    return tuple(map(_as_described, results, likes)) if isinstance(likes, tuple) else results
