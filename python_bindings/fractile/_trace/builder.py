"""The text of the kernel being traced, and which of its values may be used where."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import NamedTuple

from fractile._guards.reads import Reads
from fractile._language.backend import LoopOptions, backend, from_another_kernel
from fractile._language.index import Atom, Index, Size, bounds
from fractile._types.errors import CompileError, Place, source_place

_MOST_NESTED = 32
_MOST_OPS = 50_000
_ESCAPED = re.compile(rb'[^ -~]|["\\]')


def quote(text: str) -> str:
    """``text`` as an MLIR string."""
    raw = text.encode(errors="surrogateescape")
    return '"' + _ESCAPED.sub(lambda m: b"\\%02X" % m[0][0], raw).decode() + '"'


@functools.lru_cache(1024)
def location(place: Place) -> str:
    return f"loc({quote(place.file)}:{place.line}:0)"


@dataclass(eq=False)
class Scope:
    """The kernel's body, that of an ``ft.when``, or one pass over the body of a loop."""

    # Stands for the loop; its passes share it.
    loop: object
    place: Place
    kind: str = "loop"
    lines: list[str] = field(default_factory=list)
    # The index arithmetic emitted here, by its text and whether it only checks.
    shared: dict[tuple[str, bool], "Value"] = field(default_factory=dict)
    is_open: bool = True


class Value(NamedTuple):
    name: str
    scope: Scope
    # For a tile in memory, how far apart its elements lie along each axis.
    pitches: tuple[float, ...] | None = None


class Trace:
    def __init__(self, place: Place, reads: Reads, frame: FrameType) -> None:
        self.scopes = [Scope(None, place)]
        self.reads = reads
        # The frames inside this one are the kernel's. To hold it would keep its callers' variables.
        self.frame_id = id(frame)
        self.counter = 0
        self._ops = 0
        self._is_checking = False
        self._original: Value | None = None
        # The values that checks have made since the last one that counts.
        self._checks = 0
        # The line of all that is emitted, while no line of the kernel is running.
        self.fixed_place: Place | None = None
        # The attributes that `set_*_tile_shapes` has put in force.
        self.tiling: dict[str, str] = {}
        # Whether this is the second pass over some loop's body.
        self.is_repeat = False
        # A loop that was left by `break` or `return`.
        self.abandoned: Place | None = None
        # An error that plain Python would not have raised, so the kernel must not handle.
        self.refusal: CompileError | None = None

    def new_value(self) -> Value:
        if self._original:
            self._checks += 1
            name = f"%narrow{self.counter}_{self._checks}_{self._original.name[1:]}"
            return Value(name, self.scopes[-1])
        if self._is_checking:
            self._checks += 1
            return Value(f"%check{self.counter}_{self._checks}", self.scopes[-1])
        self.counter, self._checks = self.counter + 1, 0
        return Value(f"%{self.counter - 1}", self.scopes[-1])

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        was_checking, self._is_checking = self._is_checking, True
        try:
            yield
        finally:
            self._is_checking = was_checking

    @contextlib.contextmanager
    def standing_for(self, value: Value) -> Iterator[None]:
        """A tuning record's key has ``value`` in place of the one that is defined here."""
        self._original = value
        try:
            yield
        finally:
            self._original = None

    def note_op(self, name: str, revision: int) -> None:
        self.scopes[-1].lines.append(f"// ft.ops.{name}, revision {revision}")

    def remark(self, text: str, place: Place) -> None:
        self.scopes[-1].lines.append(f"// remark {json.dumps([text, *place])}")

    def emit(self, op: str, place: Place | None = None) -> None:
        self.require_innermost(self.scopes[-1])
        self._ops += not (self.is_repeat or self._is_checking)
        if self._ops > _MOST_OPS:
            raise CompileError._at(
                f"this kernel has more than {_MOST_OPS:,} ops",
                "A Python `for` makes a copy of its body for each iteration. Use ft.loop.",
            )
        self.scopes[-1].lines.append(
            f"{op} {location(place or self.fixed_place or source_place())}"
        )

    def define(self, op: str) -> Value:
        value = self.new_value()
        self.emit(f"{value.name} = {op}")
        return value

    def share(self, op: str) -> Value:
        """As ``define``, for an op without effects, which is emitted once."""
        key = op, self._is_checking
        for scope in self.scopes:
            if key in scope.shared:
                return scope.shared[key]
        value = self.scopes[-1].shared[key] = self.define(op)
        return value

    def use(self, value: Value, place: Place | None = None) -> str:
        """The value's name, if it may be used here."""
        scope = value.scope
        if scope in self.scopes:
            return value.name
        if scope.loop is None or scope.is_open:
            raise CompileError._at(
                "this value comes from another kernel, or an earlier call of this one",
                "Pass it as an argument.",
                place,
            )
        if any(scope.loop is other.loop for other in self.scopes):
            raise CompileError._at(
                f"this value is carried from one iteration of the loop at {scope.place} to the "
                "next by rebinding a Python name",
                "Write it into a tile made before the loop, as in `acc[...] = value`, or "
                "compute it from the loop's index.",
            )
        self.require_innermost(self.scopes[-1])
        raise CompileError._at(
            f"this value was made in the {scope.kind} at {scope.place}, and is used after it",
            f"Write it into a tile made before the {scope.kind}, as in `acc[...] = value`.",
            place,
        )

    def emit_region(self, head: str, lines: list[str], place: Place | None = None) -> None:
        body = "".join("  " + line.replace("\n", "\n  ") + "\n" for line in lines)
        self.emit(f"{head} {{\n{body}}}", place)

    def open_scope(self, scope: Scope) -> Scope:
        if len(self.scopes) > _MOST_NESTED:
            raise CompileError._at(
                f"loops and conditions nest at most {_MOST_NESTED} deep", place=scope.place
            )
        self.scopes.append(scope)
        return scope

    def open_loop(self, scope: Scope, count: Size, options: LoopOptions) -> Index:
        """Gives the number of the iteration."""
        self.open_scope(scope)
        return Index({Atom(self.new_value(), 0, max(bounds(count)[1] - 1, 0)): 1})

    def close_scope(self, scope: Scope) -> list[str]:
        self.require_innermost(scope)
        self.scopes.pop().is_open = False
        return scope.lines

    def require_innermost(self, scope: Scope) -> None:
        """Raises if a loop inside ``scope`` did not run to its end."""
        place = self.abandoned or (self.scopes[-1].place if self.scopes[-1] is not scope else None)
        if place:
            raise CompileError._at(
                "this loop is left early, by `break` or `return`, or does not nest",
                "An ft.loop runs to its end: shorten its range, or use Python's `range`.",
                place,
            )


def current_trace(what: str) -> Trace:
    active = backend(what)
    if not isinstance(active, Trace):
        raise from_another_kernel(what)
    return active
