"""The list of the kinds of target."""

import functools

from fractile._targets.c import C
from fractile._targets.cpu import Cpu
from fractile._targets.cube import Cube
from fractile._targets.interpreter import Interpreter
from fractile._targets.target import Target

KINDS: tuple[type[Target], ...] = (Cpu, C, Cube, Interpreter)
DEFAULT = Cpu(Cpu.kind)


@functools.cache
def target_named(name: str) -> Target:
    """A name that no kind claims goes to the default kind, whose ``objection`` judges it."""
    return next((kind for kind in KINDS if kind.claims(name)), type(DEFAULT))(name)
