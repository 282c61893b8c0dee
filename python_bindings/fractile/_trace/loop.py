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
import sys
from collections.abc import Generator, Iterator
from types import CodeType, FrameType
from typing import NoReturn

from fractile._errors import CompileError, source_place
from fractile._trace import index, state
from fractile._trace.builder import Scope, current_trace, quote
from fractile._trace.index import Atom, Index, Size
from fractile._trace.liveness import is_read_after_loop
from fractile._values import register_contents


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


class Loop:
    """Like a ``range``, it can be iterated more than once."""

    def __init__(
        self, start: Size, step: Size, count: Size, name: str | None, index_name: str | None
    ) -> None:
        self._trace = current_trace("ft.loop")
        self._start = start
        self._step = step
        self._count = count
        self._names = name, index_name
        self._place = source_place()
        self._start_of_for: tuple[CodeType, int]

    def __iter__(self) -> Iterator[Size]:
        if not _is_for_statement(sys._getframe(1)):
            raise CompileError._at(
                "an ft.loop must be iterated directly by a `for` statement, not by a "
                "comprehension, a generator or a function such as zip",
                "Write `for i in ft.loop(...):`, or unroll with Python's `range`.",
            )
        loop = copy.copy(self)
        loop._start_of_for = sys._getframe(1).f_code, sys._getframe(1).f_lasti
        loop._trace = current_trace("ft.loop")
        return loop._run(*self._names)

    def __reversed__(self) -> NoReturn:
        raise CompileError._at("an ft.loop cannot be reversed", "Give it a negative step.")

    def _run(self, name: str | None, index_name: str | None) -> Iterator[Size]:
        trace = self._trace
        least, most = index.bounds(self._count)
        if most <= 0:
            return
        count = index.emit(self._count)
        first_number, tiling = trace.counter, trace.tiling

        before = state.python_state(trace) if least <= 0 else {}
        lines = yield from self._trace_body()
        if not trace.is_repeat:
            after = state.python_state(trace)
            for key, _ in state.changes(before, after):
                if key[0] == 0 and not is_read_after_loop(*self._start_of_for, key[1]):
                    del before[key]
            state.require_unchanged(before, after, "this loop may run zero times", self._place)
            trace.counter, trace.is_repeat = first_number, True
            repeated = yield from self._trace_body()
            trace.is_repeat = False
            if lines != repeated and trace.tiling != tiling:
                raise CompileError._at(
                    "this loop sets a tiling after ops that the next iteration would apply it to",
                    "Set the tile shapes before the loop, or at the top of its body.",
                    self._place,
                )
            self._check_same(lines, repeated, state.changes(after, state.python_state(trace)))

        label = f"{quote(str(name))} " if name is not None else ""
        attributes = ""
        if index_name is not None:
            attributes = f" attributes {{index_name = {quote(str(index_name))}}}"
        head = f"tile.loop {label}%{first_number} in {count}{attributes}"
        trace.emit_region(head, lines, self._place)

    def _trace_body(self) -> Generator[Size, None, list[str]]:
        trace = self._trace
        scope = trace.open_scope(Scope(self, self._place))
        number = Index({Atom(trace.new_value(), 0, index.bounds(self._count)[1] - 1): 1})
        try:
            yield self._start + number * self._step
        except GeneratorExit:
            trace.abandoned = trace.abandoned or self._place
            raise
        return trace.close_scope(scope)

    def _check_same(
        self, first: list[str], second: list[str], changes: list[tuple[state.Key, object]]
    ) -> None:
        if changes or first != second:
            what = f"'{changes[0][0][1]}'" if changes else "some Python state"
            raise CompileError._at(
                f"{what} changes from one iteration of this loop to the next, but the body is "
                "compiled once",
                "Compute it from the loop's index, or carry it in a tile: `acc[...] = value`.",
                self._place,
            )


register_contents(Loop, lambda loop: (loop._start, loop._step, loop._count))
