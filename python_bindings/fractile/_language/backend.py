"""What the language is built from. The tracer and the interpreter each provide it."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from fractile._types.dtypes import DataType
from fractile._types.errors import CompileError, Place

if TYPE_CHECKING:
    from fractile._language.index import Index, Size
    from fractile._language.tile import Operand, Shape, Tile
    from fractile._types.storage import Array, Storage


_F = TypeVar("_F", bound=Callable[..., Any])


class Digit(NamedTuple):
    """One digit of an unfold's index. It moves by ``step`` along an axis of the source."""

    axis: int
    step: int
    values: Size

    @staticmethod
    def product(digits: Iterable[Digit]) -> Size:
        return math.prod(digit.values for digit in digits)


class Choices(NamedTuple):
    """What a gather reads, or a scatter writes: a slice for each position in ``shape``."""

    shape: Shape
    # For some axes, a tile of that shape with the index, or the axis of the position that is it.
    indices: Mapping[int, Tile | int]

    def shape_from(self, source: Shape) -> Shape:
        """The positions stand in place of the first chosen axis."""
        first = min(self.indices)
        rest = (
            size for axis, size in enumerate(source) if axis > first and axis not in self.indices
        )
        return (*source[:first], *self.shape, *rest)


class LoopOptions(NamedTuple):
    """What ``ft.loop`` takes beside its range. None of it changes a result."""

    name: str | None
    index_name: str | None
    stages: int | None


# Takes a call's arguments, its results and their cotangents, and gives a gradient or None for each
# argument.
Rule = Callable[[Any, Any, Any], Any]


class Symbols(Protocol):
    """Records the arithmetic of an ``Index`` or a ``Condition`` that a linear form cannot hold.
    Each result is a value of the back end's own, which the language only hands back to it."""

    def calculate(self, op: str, a: Size, b: Size) -> Any:
        """``op`` is "muli", "floordivsi", "minsi" or "maxsi"."""

    def compare(self, predicate: str, a: Size, b: Size) -> Any:
        """``predicate`` is one of ``arith.cmpi``."""

    def truth(self, holds: bool) -> Any:
        """A constant condition."""

    def logical(self, op: str, a: Any, b: Any) -> Any:
        """The "and", "or" or "xor" of two conditions."""

    def as_index(self, condition: Any) -> Any:
        """1 if the condition holds, and 0 if not."""

    def check(self, condition: Any, message: str, shown: Sequence[Size], fault: str) -> None:
        """As ``tile.check``."""

    def require_in_scope(self, index: Index) -> None:
        """Raises if the index was made in a loop that has ended."""


class Backend(Protocol):
    """Operands have been checked, and have the shapes that each primitive needs."""

    # The IR attributes that `set_*_tile_shapes` has put in force.
    tiling: dict[str, str]
    # The kind of target that the kernel is for, by which a ready op may choose its form.
    target_kind: str
    # Whether what it is given will be differentiated.
    follows_rules: bool
    # The line of all that is emitted, while no line of the kernel is running.
    fixed_place: Place | None

    def apply(
        self,
        function: str,
        operands: Sequence[tuple[Operand, DataType]],
        shape: Shape,
        dtype: DataType,
    ) -> Tile:
        """A function of ``tile.apply``. Each operand is first converted to the dtype beside it."""

    def reduce(self, function: str, x: Tile, axes: Sequence[int]) -> Tile:
        """Takes "add", "mul", "min" or "max", and drops the axes."""

    def scan(self, function: str, x: Tile, axis: int) -> Tile: ...

    def sort(self, keys: Tile) -> Tile:
        """int32 or int64, along the last axis."""

    def constant(self, stored: Array, dtype: DataType) -> Tile: ...

    def narrow(self, x: Tile) -> Tile:
        """A weak float64 in fp32. That has no part in a tuning record's key."""

    def matmul(self, a: Tile, b: Tile, dtype: DataType) -> Tile: ...

    def move(self, source: Tile, dest: Tile) -> None: ...

    def empty(self, shape: Shape, dtype: DataType, storage: Storage | None = None) -> Tile: ...

    def integers(self, start: Size, shape: Shape) -> Tile:
        """A read-only int64 tile of no axes or one, which counts from ``start``."""

    def subscript(self, x: Tile, entries: Sequence[Any]) -> Tile:
        """Entries are sizes, slices of sizes and None, and cover every axis."""

    def gather(self, x: Tile, choices: Choices) -> Tile: ...

    def scatter(self, values: Tile, x: Tile, choices: Choices, adds: bool) -> None:
        """The other way, position by position in row-major order."""

    def permute(self, x: Tile, order: Sequence[int]) -> Tile: ...

    def broadcast(self, x: Tile, shape: Shape) -> Tile:
        """Stretches axes of size 1, and adds or drops leading ones."""

    def reshape(self, x: Tile, shape: Shape) -> Tile: ...

    def unfold(
        self, x: Tile, offsets: Sequence[int], axes: Sequence[Sequence[Digit]], shape: Shape
    ) -> Tile:
        """As ``tile.unfold``, with the digits of each axis of the result."""

    def pitches(self, x: Tile) -> Sequence[float]:
        """Numbers that rank the axes by how far apart their elements lie."""

    def index(self, x: Tile, saturate: bool) -> Size:
        """The value of an integer tile without axes."""

    def symbols(self, what: str) -> Symbols:
        """Raises if the back end has no symbolic integers. ``what`` names the one in hand."""

    def note_refusal(self, error: CompileError) -> None:
        """Says that the kernel must fail with this error, even if its Python catches it."""

    def peek(self, x: Tile) -> Any:
        """The values as a NumPy array, if they are known."""

    def loop(self, start: Size, stop: Size, step: Size, options: LoopOptions) -> Iterable[Size]: ...

    def repeat(self, count: Size, options: LoopOptions, body: Callable[[Size], None]) -> None:
        """A loop whose body is ours, and so is known to do the same each time."""

    def by_rule(self, run: Callable[[], Any], args: Sequence[Any], rule: Rule) -> Any:
        """Gives what ``run`` does, which depends only on ``args`` and has that gradient."""

    def remark(self, text: str, place: Place) -> None:
        """A line for ``explain()``."""

    def place(self, x: Tile, buffer: str) -> None: ...

    def when(self, condition: Any, body: Callable[[], None]) -> None: ...

    def checking(self) -> AbstractContextManager[object]:
        """For ops that only check others. They have no part in a tuning record's key, so adding
        a check orphans no record. Nothing that they make may be used afterwards."""

    def note_op(self, name: str, revision: int) -> None:
        """Says that the kernel runs this op of ``ft.ops``."""


active_backend: ContextVar[Backend | None] = ContextVar("fractile.backend", default=None)


def from_another_kernel(what: str) -> CompileError:
    return CompileError._at(f"{what} comes from another kernel", "Pass it as an argument.")


def backend(what: str = "a tile") -> Backend:
    active = active_backend.get()
    if active is None:
        raise CompileError._at(
            f"{what} can be used only inside a kernel", "Put @ft.jit on the function."
        )
    return active


def with_rule(rule: Rule) -> Callable[[_F], _F]:
    """For a function whose steps would give a slow gradient, or another than PyTorch's. The rule's
    arguments include the defaults."""

    def decorate(function: _F) -> _F:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            active = active_backend.get()
            if active is None or not active.follows_rules:
                return function(*args, **kwargs)
            (bound := signature.bind(*args, **kwargs)).apply_defaults()
            given = tuple(bound.arguments.values())
            return active.by_rule(lambda: function(*args, **kwargs), given, rule)

        return call  # type: ignore[return-value]

    return decorate
