"""What is read from the finished text of a kernel, and what is added to it."""

import json
import re

from fractile._trace.builder import quote
from fractile._types.tiling import Setting, Tiling

_OP_NOTE = re.compile(r"^ *// ft\.ops\.(\w+), revision (\d+)\n", re.M)
_CHECKING = re.compile(r"^ *(%check\w+ = |tile\.check \w+ %check).*\n", re.M)
_ASIDE = re.compile(r' loc\("[^"]*":\d+:\d+\)| \{flushes\}')


def essence(text: str) -> str:
    """What a tuning record is keyed on. For a user's kernel it must never change: the ops and
    their order and names are a stored format, which tests/python/releases/test_stored.py pins."""
    return _ASIDE.sub("", _CHECKING.sub("", _OP_NOTE.sub("", text)))


def ops_in(text: str) -> dict[str, int]:
    """The revision of each ready op that a kernel runs."""
    return {name: int(revision) for name, revision in _OP_NOTE.findall(text)}


def _attribute(value: Setting) -> str:
    if isinstance(value, tuple):
        return f"array<i64{': ' * bool(value)}{', '.join(map(str, value))}>"
    return quote(value) if isinstance(value, str) else json.dumps(value)


def apply_tiling(tiling: Tiling, text: str) -> str:
    """The text of a kernel with the tiling in force."""
    if not tiling:
        return text
    fields = ", ".join(
        f"{quote(name)} = {_attribute(value)}" for name, value in sorted(tiling.items())
    )
    return f"module attributes {{tile.tiling = {{{fields}}}}} {{\n{text}}}\n"
