"""Which target a call runs on."""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar

from fractile import _core
from fractile._errors import ArgumentError, CompileError

INTERPRET = "interpret"

chosen_target: ContextVar[str | None] = ContextVar("fractile.target", default=None)


@functools.cache
def _objection(name: str) -> str | None:
    try:
        if name != INTERPRET:
            _core.describe_target(name)
    except CompileError as error:
        return f"{error}, or '{INTERPRET}'"
    return None


def checked_target(name: object, origin: str = "") -> str:
    if not isinstance(name, str):
        raise ArgumentError._at(f"a target is a string such as 'cpu', not {name!r}")
    if objection := _objection(name):
        raise ArgumentError._at(origin + objection)
    return name


def target(name: str) -> contextlib.AbstractContextManager[None]:
    """Runs the kernels called in a ``with`` block on the named target."""
    return _choosing(checked_target(name))


@contextlib.contextmanager
def _choosing(name: str) -> Iterator[None]:
    token = chosen_target.set(name)
    try:
        yield
    finally:
        chosen_target.reset(token)


def is_cube(name: str) -> bool:
    return name.partition(":")[0] == "cube"


def resolve_target(declared: str | None) -> str:
    """The target for a kernel whose decorator named ``declared``."""
    return (
        chosen_target.get()
        or declared
        or checked_target(os.environ.get("FRACTILE_TARGET") or "cpu", "FRACTILE_TARGET: ")
    )
