"""The nodes of a graph. They never change, and equal ones are one object."""

import contextlib
import enum
import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy
import torch

# An int, or an expression in the dynamic sizes.
Size = Any
Shape = tuple[Size, ...]


class UnsupportedError(Exception):
    """Its text says why an op cannot be compiled."""


class Role(enum.Enum):
    LEAF = enum.auto()
    # It costs nothing: its readers take other strides.
    VIEW = enum.auto()
    # One result of an op that has several.
    ITEM = enum.auto()
    # These four fuse with their users. A map is elementwise, a move rearranges, and a row op
    # combines the elements along some axes. A product reads only what is stored.
    MAP = enum.auto()
    MOVE = enum.auto()
    ROW = enum.auto()
    PRODUCT = enum.auto()
    # A kernel by itself, whose lowering takes the list of tiles to write first.
    WHOLE = enum.auto()
    # Its first operand with a part replaced by the second. The lowering gives the subscript.
    UPDATE = enum.auto()


def _no_lowering(*args: Any) -> Any:
    raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    role: Role
    # In the language. It takes a node's arguments, with tiles for nodes and indices for sizes.
    lower: Callable[..., Any] = _no_lowering


class Type(NamedTuple):
    shape: Shape
    dtype: torch.dtype


class Source(NamedTuple):
    """The op of PyTorch's graph that a node comes from."""

    position: float = 0
    module: str = ""
    op: str = ""

    def __str__(self) -> str:
        return f"{self.op} in {self.module}" if self.module else self.op


_source: ContextVar[Source] = ContextVar("fractile.source", default=Source())  # noqa: B039
_serials = itertools.count()


@contextlib.contextmanager
def coming_from(source: Source) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


_guards: ContextVar[list[Any] | None] = ContextVar("fractile.guards", default=None)


@contextlib.contextmanager
def guarding(guards: list[Any]) -> Iterator[None]:
    token = _guards.set(guards)
    try:
        yield
    finally:
        _guards.reset(token)


def assume_other_than(size: Size, value: int) -> None:
    """For a form that is wrong at one value, which PyTorch has taken a size never to have."""
    if not isinstance(size, int) and (guards := _guards.get()) is not None:
        guards.append(sympy.Ne(size, value, evaluate=False))


class Node:
    """A value in row-major order, unless it is a view. Arguments are nodes, sizes or literals."""

    def __init__(self, op: Op, args: tuple[Any, ...], types: tuple[Type, ...]) -> None:
        self.op, self.role, self.args, self.types = op, op.role, args, types
        self.shape, self.dtype = types[0] if types else Type((), torch.bool)
        self.operands: list[Node] = [x for x in args if isinstance(x, Node)]
        self.source, self.serial = _source.get(), next(_serials)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<{self.op.name} {list(self.shape)}>"


_nodes: "weakref.WeakValueDictionary[object, Node]" = weakref.WeakValueDictionary()


def spelling(argument: Any) -> Any:
    """Tells apart 1, 1.0 and True, and 0.0 and -0.0, which compare equal."""
    if isinstance(argument, tuple | list):
        return tuple(map(spelling, argument))
    return repr(argument) if isinstance(argument, bool | float) else argument


def make_many(op: Op, args: Sequence[Any], types: Iterable[Type]) -> Node:
    key = op, spelling(args), (own := tuple(types))
    return _nodes.get(key) or _nodes.setdefault(key, Node(op, tuple(args), own))


def make(op: Op, args: Sequence[Any], shape: Iterable[Size], dtype: torch.dtype) -> Node:
    return make_many(op, args, [Type(tuple(shape), dtype)])


LEAF = Op("leaf", Role.LEAF)
NUMBER = Op("number", Role.LEAF)
ITEM = Op("item", Role.ITEM)


def leaf(key: object, shape: Shape, dtype: torch.dtype, strides: Shape | None = None) -> Node:
    """An input, a weight or state. Without ``strides`` it is row-major."""
    return make(LEAF, (key, strides), shape, dtype)


def number(size: sympy.Expr) -> Node:
    return make(NUMBER, (size,), (), torch.int64)


def items(op: Op, args: Sequence[Any], types: Iterable[Type]) -> list[Node]:
    whole = make_many(op, args, types)
    return [make(ITEM, (whole, i), *own) for i, own in enumerate(whole.types)]


def write_all(outs: list[Any], *results: Any) -> None:
    """For the lowering of an op with several results. None stands for one that nothing reads."""
    for out, result in zip(outs, results, strict=True):
        if out is not None:
            out[...] = result


def ordered(roots: Iterable[Node]) -> list[Node]:
    """The nodes that these need, each after its operands, and else in the order of their source."""

    def after_operands(starts: Iterable[Node]) -> list[Node]:
        done: dict[Node, None] = {}
        for start in starts:
            stack = [start]
            while stack:
                if waiting := [x for x in stack[-1].operands if x not in done]:
                    stack += reversed(waiting)
                else:
                    done[stack.pop()] = None
        return list(done)

    return after_operands(sorted(after_operands(roots), key=lambda node: node.source.position))


def users_of(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for operand in dict.fromkeys(node.operands):
            users[operand].append(node)
    return users


class Argument(NamedTuple):
    """An input of the model: a tensor as a view of a leaf, or a size."""

    name: str
    value: Node | sympy.Expr


class Known(NamedTuple):
    name: str
    tensor: torch.Tensor


@dataclass
class Graph:
    arguments: list[Argument] = field(default_factory=list)
    # The leaves whose values are at hand: weights, and the first values of state.
    known: dict[Node, Known] = field(default_factory=dict)
    # Each in the order of its memory, with the axes that it has there.
    outputs: list[tuple[Node, list[int]]] = field(default_factory=list)
    # The last value of each leaf that a call changes.
    updates: dict[Node, Node] = field(default_factory=dict)
    # Ops that only check values, and conditions on the sizes.
    assertions: list[Node] = field(default_factory=list)
    guards: list[sympy.Basic] = field(default_factory=list)
    # If some are listed, the sets of symbols that may be below 2 together.
    may_be_small: list[frozenset[Any]] = field(default_factory=list)
    small_symbols: list[Any] = field(default_factory=list)

    @property
    def roots(self) -> list[Node]:
        return [*self.assertions, *(node for node, _ in self.outputs), *self.updates.values()]

    def rewrite(self, rule: Callable[[Node, Node], Node]) -> None:
        """``rule`` takes a node, and the same with new operands, and gives its replacement."""
        new: dict[Node, Node] = {}
        for node in ordered(self.roots):
            with coming_from(node.source), guarding(self.guards):
                args = [new[x] if isinstance(x, Node) else x for x in node.args]
                is_same = all(new[x] is x for x in node.operands)
                new[node] = rule(node, node if is_same else make_many(node.op, args, node.types))
        self.outputs = [(new[node], order) for node, order in self.outputs]
        self.updates = {own: new[node] for own, node in self.updates.items()}
        self.assertions = [new[node] for node in self.assertions]
