"""The Python state that a kernel can see, to tell whether a traced body changed it."""

import sys
from types import FrameType
from typing import NamedTuple

from fractile import _core
from fractile._errors import CompileError, Place, is_ours
from fractile._guards import Guard
from fractile._language.tile import Tile
from fractile._trace.builder import Trace
from fractile._trace.index import Condition, Index


class _Variable(NamedTuple):
    value: object
    fingerprint: bytes
    referents: object


# By the frame's depth, or the guard's number, and the variable's name.
Key = tuple[int, str]
State = dict[Key, _Variable]


def _kernel_frames(trace: Trace) -> list[FrameType]:
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not trace.frame:
        if not is_ours(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def python_state(trace: Trace) -> State:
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


def changes(before: State, after: State) -> list[tuple[Key, object]]:
    return [
        (key, after[key].value)
        for key in sorted(before.keys() & after.keys())
        if before[key].fingerprint != after[key].fingerprint
    ]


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


def require_unchanged(before: State, after: State, what: str, place: Place) -> None:
    """After a body that may not run, a variable that it changes has no one value."""
    for (_, name), value in changes(before, after):
        if not _is_temporary(value):
            raise CompileError._at(
                f"{what}, and changes '{name}'",
                "Use a new name inside it, or write to a tile: `acc[...] = value`.",
                place,
            )
