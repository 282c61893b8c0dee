"""``ft.loop``.

One trace of the body stands for every iteration, which is right only if Python would do the
same each time. So the body is traced twice, and both passes must emit the same ops and leave
the same Python state. The ops alone would miss a counter that matters only later; the state
alone would miss one that is hidden in an iterator or a library.
"""

import copy
import sys
from collections.abc import Generator, Iterator
from types import FrameType
from typing import NoReturn

from fractile._guards.values import register_contents
from fractile._language import index
from fractile._language.backend import LoopOptions
from fractile._language.index import Index, Size
from fractile._trace import state
from fractile._trace.builder import Scope, current_trace, quote
from fractile._trace.bytecode import is_for_statement, is_read_after_loop
from fractile._trace.indices import emit_index
from fractile._types.errors import CompileError, source_place


def loop_head(number: Index, count: str, options: LoopOptions) -> str:
    name, index_name, stages = options
    label = f"{quote(str(name))} " if name is not None else ""
    fields = [f"index_name = {quote(str(index_name))}"] if index_name is not None else []
    fields += [f"stages = {stages}"] if stages else []
    attributes = f" attributes {{{', '.join(fields)}}}" if fields else ""
    return f"tile.loop {label}{next(iter(number._terms)).value.name} in {count}{attributes}"


class Loop:
    """Like a ``range``, it can be iterated more than once."""

    def __init__(self, start: Size, step: Size, count: Size, options: LoopOptions) -> None:
        self._trace = current_trace("ft.loop")
        self._start = start
        self._step = step
        self._count = count
        self._options = options
        self._place = source_place()
        # The frame of the `for` statement, and where in its code that starts.
        self._frame: FrameType
        self._offset: int

    def __iter__(self) -> Iterator[Size]:
        frame = sys._getframe(1)
        if not is_for_statement(frame.f_code, frame.f_lasti):
            raise CompileError._at(
                "an ft.loop must be iterated directly by a `for` statement, not by a "
                "comprehension, a generator or a function such as zip",
                "Write `for i in ft.loop(...):`, or unroll with Python's `range`.",
            )
        loop = copy.copy(self)
        loop._frame, loop._offset = frame, frame.f_lasti
        loop._trace = current_trace("ft.loop")
        return loop._run()

    def __reversed__(self) -> NoReturn:
        raise CompileError._at("an ft.loop cannot be reversed", "Give it a negative step.")

    def _run(self) -> Iterator[Size]:
        trace = self._trace
        least, most = index.bounds(self._count)
        if most <= 0:
            return
        count = emit_index(self._count)
        first_number, tiling = trace.counter, trace.tiling

        before = state.State(trace) if least <= 0 and not trace.is_repeat else None
        lines = yield from self._trace_body()
        if not trace.is_repeat:
            changes = list(filter(self._outlives, before.changes())) if before else []
            state.require_unchanged(changes, "this loop may run zero times", self._place)
            after = state.State(trace)
            trace.counter, trace.is_repeat = first_number, True
            repeated = yield from self._trace_body()
            trace.is_repeat = False
            if lines != repeated and trace.tiling != tiling:
                raise CompileError._at(
                    "this loop sets a tiling after ops that the next iteration would apply it to",
                    "Set the tile shapes before the loop, or at the top of its body.",
                    self._place,
                )
            self._check_same(lines, repeated, after)

        trace.emit_region(loop_head(self._number, count, self._options), lines, self._place)

    def _trace_body(self) -> Generator[Size, None, list[str]]:
        trace = self._trace
        scope = Scope(self, self._place)
        self._number = trace.open_loop(scope, self._count, self._options)
        try:
            yield self._start + self._number * self._step
        except GeneratorExit:
            trace.abandoned = trace.abandoned or self._place
            raise
        return trace.close_scope(scope)

    def _outlives(self, change: state.Change) -> bool:
        code = self._frame.f_code
        return change.frame is not self._frame or is_read_after_loop(
            code, self._offset, change.name
        )

    def _check_same(self, first: list[str], second: list[str], after_first: state.State) -> None:
        name = next((change.name for change in after_first.changes()), None)
        if (name := name or after_first.hidden_iterator()) or first != second:
            what = f"'{name}'" if name else "some Python state"
            raise CompileError._at(
                f"{what} changes from one iteration of this loop to the next, but the body is "
                "compiled once",
                "Compute it from the loop's index, or carry it in a tile: `acc[...] = value`.",
                self._place,
            )


register_contents(Loop, lambda loop: (loop._start, loop._step, loop._count))
