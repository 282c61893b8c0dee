"""The Python state that a kernel can see, to tell whether a traced body changed it."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from fractile._guards.names import Guard
from fractile._guards.values import register_contents
from fractile._language.index import Condition, Index
from fractile._language.tile import Tile
from fractile._trace.builder import Trace
from fractile._types.errors import CompileError, Place, is_ours

# Two passes over a loop's body compare these by the names of their SSA values.
register_contents(Tile, lambda tile: getattr(tile._value, "name", None))
register_contents(
    Index, lambda i: ([(atom.value.name, k) for atom, k in i._terms.items()], i._constant)
)
register_contents(Condition, lambda condition: condition._value.name)


class Change(NamedTuple):
    name: str
    # The frame and the new value, for a local variable.
    frame: FrameType | None = None
    value: object = None


def _kernel_frames(trace: Trace) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None and id(frame) != trace.frame_id:
        if not is_ours(frame):
            yield frame
        frame = frame.f_back


class State:
    """The kernel's local variables and all else that it reads, as they are now."""

    def __init__(self, trace: Trace) -> None:
        self._reads = trace.reads
        self._variables = {frame: dict(frame.f_locals) for frame in _kernel_frames(trace)}
        self._guards = [
            Guard(variables, (name,))
            for frame, variables in self._variables.items()
            for name in sorted(variables.keys() - frame.f_code.co_freevars)
        ]
        self._snapshot = trace.reads.follow(self._guards)

    def changes(self) -> list[Change]:
        frames = {}
        for frame, variables in self._variables.items():
            variables.update(frame.f_locals)
            frames[id(variables)] = frame
        return [
            Change(guard.name, own, self._variables[own][guard.name])
            if (own := frames.get(id(guard.holder)))
            else Change(guard.name)
            for guard in self._snapshot.changes()
        ]

    def hidden_iterator(self) -> str | None:
        """The name of one that may have been advanced without a change to show for it."""
        return self._reads.find_hidden_iterator(self._guards)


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


def require_unchanged(changes: list[Change], what: str, place: Place) -> None:
    """After a body that may not run, a variable that it changes has no one value."""
    for name, _, value in changes:
        if not _is_temporary(value):
            raise CompileError._at(
                f"{what}, and changes '{name}'",
                "Use a new name inside it, or write to a tile: `acc[...] = value`.",
                place,
            )
