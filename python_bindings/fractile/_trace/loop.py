"""``ft.loop``.

One trace of the body stands for every iteration, which is right only if Python would do the
same each time. So the body is traced twice, and both passes must emit the same ops and leave
the same Python state. The ops alone would miss a counter that matters only later; the state
alone would miss one that is hidden in an iterator or a library.
"""

import copy
import dis
import inspect
import itertools
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from types import FrameType
from typing import NamedTuple

from fractile import _core
from fractile._errors import CompileError, OperandError, is_ours, user_place
from fractile._guards import Guard
from fractile._trace import index
from fractile._trace.builder import Scope, Trace, current_trace, quote
from fractile._trace.index import Atom, Condition, Index, Size, as_size
from fractile._trace.tile import Tile
from fractile._values import register_contents

_MOST_NESTED = 32


class _Variable(NamedTuple):
    value: object
    fingerprint: bytes
    referents: object


# By the frame's depth, or the guard's number, and the variable's name.
_State = dict[tuple[int, str], _Variable]


def _kernel_frames(trace: Trace) -> list[FrameType]:
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not trace.frame:
        if not is_ours(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _python_state(trace: Trace) -> _State:
    state = {
        (-1 - number, guard.name): _Variable(None, *_core.fingerprint((guard,)))
        for number, guard in enumerate(trace.guards)
    }
    for depth, frame in enumerate(_kernel_frames(trace)):
        variables = dict(frame.f_locals)
        for name in variables.keys() - frame.f_code.co_freevars:
            key = _core.fingerprint((Guard(variables, name),))
            state[depth, name] = _Variable(variables[name], *key)
    return state


def _changes(before: _State, after: _State) -> list[tuple[str, object]]:
    return [
        (key[1], after[key].value)
        for key in sorted(before.keys() & after.keys())
        if before[key].fingerprint != after[key].fingerprint
    ]


def _is_for_statement(frame: FrameType) -> bool:
    """Whether the frame is about to start a ``for`` statement of an ordinary function.

    Anything else that iterates, such as ``zip``, ``list`` or a generator, could count the two
    passes or keep state that neither comparison sees.
    """
    code = frame.f_code
    if code.co_flags & inspect.CO_GENERATOR or code.co_name.endswith("comp>"):
        return False
    names = (dis.opname[op] for op in code.co_code[frame.f_lasti :: 2])
    upcoming = (name for name in names if name not in ("CACHE", "EXTENDED_ARG"))
    return list(itertools.islice(upcoming, 2)) == ["GET_ITER", "FOR_ITER"]


def _is_temporary(value: object) -> bool:
    """Whether the value is made of what a finished loop computed, so cannot be used again."""
    if isinstance(value, Tile | Condition):
        return not value._value.scope.is_open
    if isinstance(value, Index):
        return not all(atom.value.scope.is_open for atom in value._terms)
    if isinstance(value, slice):
        return _is_temporary((value.start, value.stop))
    if isinstance(value, dict):
        return _is_temporary(list(value.values()))
    return isinstance(value, list | tuple) and any(map(_is_temporary, value))


class _Loop:
    """Like a ``range``, it can be iterated more than once."""

    def __init__(
        self, start: Size, step: Size, count: Size, name: str | None, index_name: str | None
    ) -> None:
        self._trace = current_trace("ft.loop")
        self._start = start
        self._step = step
        self._count = count
        self._names = name, index_name
        self._place = user_place()

    def __iter__(self) -> Iterator[Size]:
        if not _is_for_statement(sys._getframe(1)):
            raise CompileError._at(
                "an ft.loop must be iterated directly by a `for` statement, not by a "
                "comprehension, a generator or a function such as zip",
                "Write `for i in ft.loop(...):`, or unroll with Python's `range`.",
            )
        loop = copy.copy(self)
        loop._trace = current_trace("ft.loop")
        return loop._run(*self._names)

    def _run(self, name: str | None, index_name: str | None) -> Iterator[Size]:
        trace = self._trace
        least, most = index.bounds(self._count)
        if most <= 0:
            return
        if len(trace.scopes) > _MOST_NESTED:
            raise CompileError._at(f"loops nest at most {_MOST_NESTED} deep", place=self._place)
        count = index.emit(self._count)
        first_number, tiling = trace.counter, trace.tiling

        before = _python_state(trace) if least <= 0 else {}
        lines = yield from self._trace_body()
        if not trace.is_repeat:
            after = _python_state(trace)
            self._check_rebinding(before, after)
            trace.counter, trace.is_repeat = first_number, True
            repeated = yield from self._trace_body()
            trace.is_repeat = False
            if lines != repeated and trace.tiling != tiling:
                raise CompileError._at(
                    "this loop sets a tiling after ops that the next iteration would apply it to",
                    "Set the tile shapes before the loop, or at the top of its body.",
                    self._place,
                )
            self._check_same(lines, repeated, _changes(after, _python_state(trace)))

        label = f"{quote(str(name))} " if name is not None else ""
        attributes = ""
        if index_name is not None:
            attributes = f" attributes {{index_name = {quote(str(index_name))}}}"
        body = "".join(re.sub("(?m)^", "  ", line) + "\n" for line in lines)
        trace.emit(
            f"tile.loop {label}%{first_number} in {count}{attributes} {{\n{body}}}", self._place
        )

    def _trace_body(self) -> Generator[Size, None, list[str]]:
        trace = self._trace
        scope = Scope(self, self._place)
        trace.scopes.append(scope)
        number = Index({Atom(trace.new_value(), 0, index.bounds(self._count)[1] - 1): 1})
        try:
            yield self._start + number * self._step
        except GeneratorExit:
            trace.abandoned = trace.abandoned or self._place
            raise
        trace.require_innermost(scope)
        trace.scopes.pop().is_open = False
        return scope.lines

    def _check_rebinding(self, before: _State, after: _State) -> None:
        """After a loop that may not run, a variable that it changes has no one value."""
        for name, value in _changes(before, after):
            if not _is_temporary(value):
                raise CompileError._at(
                    f"this loop may run zero times, and changes '{name}'",
                    "Use a new name inside the loop, or write to a tile: `acc[...] = value`.",
                    self._place,
                )

    def _check_same(
        self, first: list[str], second: list[str], changes: list[tuple[str, object]]
    ) -> None:
        if changes or first != second:
            what = f"'{changes[0][0]}'" if changes else "some Python state"
            raise CompileError._at(
                f"{what} changes from one iteration of this loop to the next, but the body is "
                "compiled once",
                "Compute it from the loop's index, or carry it in a tile: `acc[...] = value`.",
                self._place,
            )


register_contents(_Loop, lambda loop: (loop._start, loop._step, loop._count))


def loop(
    start: Size,
    stop: Size | None = None,
    step: Size = 1,
    name: str | None = None,
    idx_name: str | None = None,
) -> Iterable[Size]:
    """A compiled loop with the meaning of ``range``. The names label it in the IR."""
    current_trace("ft.loop")
    if stop is None:
        start, stop = 0, start
    start, stop = (as_size(bound, "a loop's bound") for bound in (start, stop))
    step = as_size(step, "a loop's step")
    if index.bounds(step) == (0, 0):
        raise OperandError._at("a loop's step cannot be 0")
    return _Loop(start, step, index.range_length(start, stop, step), name, idx_name)
