"""What is read from the finished text of a kernel, and what is added to it."""

import json
import re

import numpy as np

from fractile._trace.builder import quote
from fractile._trace.text import constant
from fractile._types.dtypes import DataType
from fractile._types.tiling import Setting, Tiling

_OP_NOTE = re.compile(r"^ *// ft\.ops\.(\w+), revision (\d+)\n", re.M)
_CHECKING = re.compile(r"^ *(%check\w+ = |tile\.check \w+ %check).*\n", re.M)
_ASIDE = re.compile(r' loc\("[^"]*":\d+:\d+\)| \{flushes\}')
# The key has single numbers in fp32, whatever precision they are kept in.
_NARROWING = re.compile(r"^ *%narrow\w+ = .*\n", re.M)
_NARROWED = re.compile(r"%narrow\d+_\d+_")
_NUMBERS = re.compile(r"0x(\w+) : f64\b|(?<=[<( ])f64\b")


def _in_fp32(match: re.Match[str]) -> str:
    if match[1] is None:
        return "f32"
    number = np.array(int(match[1], 16), np.uint64).view(np.float64)
    return constant(float(number), DataType.DT_FP32).removeprefix("arith.constant ")


def essence(text: str) -> str:
    """What a tuning record is keyed on. For a user's kernel it must never change: the ops and
    their order and names are a stored format, which tests/python/releases/test_stored.py pins."""
    bare = _ASIDE.sub("", _CHECKING.sub("", _OP_NOTE.sub("", text)))
    return _NUMBERS.sub(_in_fp32, _NARROWED.sub("%", _NARROWING.sub("", bare)))


def if_only_narrowed(lines: str, name: str) -> str | None:
    """The lines for that value in fp32, if they narrow it and have no other use for it."""
    narrowed = rf"%narrow\d+_\d+_{name[1:]}\b"
    rest, count = re.subn(rf"(?m)^ *{narrowed} = .*\n", "", lines)
    return re.sub(narrowed, name, rest) if count and not re.search(rf"{name}\b", rest) else None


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


def remarks_in(text: str) -> list[tuple[str, str, int]]:
    """Those that the tracer left, each with its file and line."""
    return [tuple(json.loads(own)) for own in re.findall(r"^ *// remark (\[.*\])$", text, re.M)]
