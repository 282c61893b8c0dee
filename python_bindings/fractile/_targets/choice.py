"""Which target a call runs on."""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar

from fractile._targets.kinds import DEFAULT, KINDS, target_named
from fractile._targets.target import Target
from fractile._types.errors import ArgumentError

chosen_target: ContextVar[str | None] = ContextVar("fractile.target", default=None)


@functools.cache
def _objection(name: str) -> str | None:
    # The compiler lists only the targets that it has.
    others = "".join(f", or '{kind.kind}'" for kind in KINDS if not kind.compiles)
    objection = target_named(name).objection()
    return objection and objection + others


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


def resolve_target(declared: str | None) -> Target:
    """The target for a kernel whose decorator named ``declared``."""
    return target_named(
        chosen_target.get()
        or declared
        or checked_target(os.environ.get("FRACTILE_TARGET") or DEFAULT.name, "FRACTILE_TARGET: ")
    )
