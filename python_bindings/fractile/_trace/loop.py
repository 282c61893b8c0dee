"""``ft.loop``.

One trace of the body stands for every iteration, which is right only if Python would do the
same each time. So the body is traced twice, and both passes must emit the same ops and leave
the same Python state. The ops alone would miss a counter that matters only later; the state
alone would miss one that is hidden in an iterator or a library.
"""

import re
import sys
from collections.abc import Generator, Iterator
from types import FrameType
from typing import NamedTuple

from fractile import _core
from fractile._errors import CompileError, OperandError, is_ours, user_place
from fractile._guards import Guard
from fractile._trace import index
from fractile._trace.builder import Scope, Trace, current_trace, quote
from fractile._trace.index import Atom, Index, Size, as_size
from fractile._trace.tile import Tile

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


class _Loop:
    def __init__(self, trace: Trace, start: Size, step: Size, count: Size) -> None:
        self._trace = trace
        self._start = start
        self._step = step
        self._count = count
        self._place = user_place()

    def run(self, name: str | None, index_name: str | None) -> Iterator[Size]:
        trace = self._trace
        least, most = index.bounds(self._count)
        if most <= 0:
            return
        if len(trace.scopes) > _MOST_NESTED:
            raise CompileError._at(f"loops nest at most {_MOST_NESTED} deep", place=self._place)
        count = index.emit(self._count)
        first_number = trace.counter

        before = _python_state(trace) if least <= 0 else {}
        lines = yield from self._trace_body()
        if not trace.is_repeat:
            after = _python_state(trace)
            self._check_rebinding(before, after)
            trace.counter, trace.is_repeat = first_number, True
            repeated = yield from self._trace_body()
            trace.is_repeat = False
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
        """After a loop that may not run, a name that it rebinds has no one value."""
        for name, value in _changes(before, after):
            is_live_tile = isinstance(value, Tile) and value._value.scope.is_open
            if is_live_tile or isinstance(value, int | float | str):
                raise CompileError._at(
                    f"this loop may run zero times, and rebinds '{name}'",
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


def loop(
    start: Size,
    stop: Size | None = None,
    step: Size = 1,
    name: str | None = None,
    idx_name: str | None = None,
) -> Iterator[Size]:
    """A compiled loop with the meaning of ``range``. The names label it in the IR."""
    trace = current_trace("ft.loop")
    if stop is None:
        start, stop = 0, start
    start, stop = (as_size(bound, "a loop's bound") for bound in (start, stop))
    step = as_size(step, "a loop's step")
    if index.bounds(step) == (0, 0):
        raise OperandError._at("a loop's step cannot be 0")
    return _Loop(trace, start, step, index.range_length(start, stop, step)).run(name, idx_name)
