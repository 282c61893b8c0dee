"""A kernel as a list of the back ends' primitives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from fractile._language.index import Condition, Index
from fractile._language.tile import Tile
from fractile._types.errors import Place

# These alias their operand. The last three cannot be written through.
READ_ONLY = ("broadcast", "reshape", "unfold")
VIEWS = ("subscript", "permute", *READ_ONLY)


class Var:
    """A tile of a program."""

    def __init__(self, tile: Tile, step: "Step | None" = None) -> None:
        self.tile, self.shape, self.dtype, self.step = tile, tile.shape, tile.dtype, step
        self.parent: Var | None = step.args[0] if step and step.name in VIEWS else None
        self.root: Var = self.parent.root if self.parent else self
        # The moves into a root, through any view.
        self.writes: list[Step] = []

    def chain(self) -> list["Step"]:
        """The views from its root to it."""
        return [*self.parent.chain(), self.step] if self.parent and self.step else []


@dataclass(eq=False)
class Step:
    """A call of the method ``name``, with a ``Var`` for each tile."""

    name: str
    args: tuple[Any, ...]
    place: Place
    # Steps are numbered in the order of the text, and a body ends before ``end``.
    number: int
    # The loops and conditions around it, from the outermost.
    around: tuple["Step", ...]
    # Whether a hand-written rule stands for it.
    is_covered: bool
    result: Var | None = None
    # The name of the index that it defines.
    symbol: str | None = None
    body: list["Step"] = field(default_factory=list)
    end: int = 0

    def holds(self, other: "Step | None") -> bool:
        return other is not None and self in other.around


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Goes into tuples, lists and slices."""
    if isinstance(value, slice):
        return slice(*mapped(change, (value.start, value.stop, value.step)))
    if isinstance(value, tuple | list):
        items = [mapped(change, own) for own in value]
        return getattr(value, "_make", tuple if isinstance(value, tuple) else list)(items)
    return change(value)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value)
    return found


def vars_in(value: Any) -> list[Var]:
    return [own for own in leaves(value) if isinstance(own, Var)]


def walk(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from walk(step.body)


def _names(value: Any) -> Iterator[str]:
    for own in leaves(value):
        if isinstance(own, Index):
            yield from (atom.value.name for atom in own._terms)
        elif isinstance(own, Condition):
            yield own._value.name


@dataclass
class Program:
    parameters: list[Var] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    # How each run-time index or condition comes about, by its name: the step that defines it, the
    # number of the size that the caller gives, or an op and its operands.
    symbols: dict[str, Step | int | tuple[Any, ...]] = field(default_factory=dict)
    # For each size that the caller gives, the parameter and the axis that have it, if any do.
    sizes: list[tuple[int, int] | None] = field(default_factory=list)
    _sources: dict[str, frozenset[Step]] = field(default_factory=dict)

    def sources(self, value: Any) -> set[Step]:
        """The steps that define the indices in it."""
        found: set[Step] = set()
        for name in _names(value):
            if name not in self._sources:
                own = self.symbols[name]
                steps = {own} if isinstance(own, Step) else self.sources(own)
                self._sources[name] = frozenset(steps)
            found |= self._sources[name]
        return found

    def varies_in(self, loop: Step, value: Any) -> bool:
        return any(step is loop or loop.holds(step) for step in self.sources(value))

    def needs(self, value: Any) -> tuple[list[Var], set[Step]]:
        """The roots that it reads, and the steps that define its indices and those of its views."""
        tiles = vars_in(value)
        views = [step.args for own in tiles for step in own.chain()]
        return [own.root for own in tiles], self.sources((value, views))
