"""A model as calls of kernels, field for field as ``runtime/model/Schedule.h`` reads it."""

import enum
import struct
from typing import Any, NamedTuple

from fractile import _core
from fractile._types.dtypes import DataType
from fractile._types.storage import Format
from fractile._types.tensors import Axis


class Formula(enum.IntEnum):
    CONSTANT = 0
    AXIS = 1
    VALUE = 2
    ADD = 3
    MULTIPLY = 4
    DIVIDE = 5
    MIN = 6
    MAX = 7
    LESS = 8
    EQUAL = 9


class Size(NamedTuple):
    formula: Formula
    a: int
    b: int = 0


class Check(NamedTuple):
    holds: int
    texts: list[str]
    shown: list[int]


class Home(enum.IntEnum):
    INPUT = 0
    OUTPUT = 1
    CONSTANT = 2
    STATE = 3
    ARENA = 4
    NUMBER = 5


class Buffer(NamedTuple):
    home: Home
    number: int
    bytes: int


class View(NamedTuple):
    buffer: int
    dtype: DataType
    offset: int
    sizes: list[int]
    strides: list[int]


class Step(NamedTuple):
    kernel: int
    arguments: list[View]
    label: str
    undoes: int = -1


class Input(NamedTuple):
    name: str
    dtype: DataType
    shape: list[int]
    is_written: bool
    is_number: bool


class Output(NamedTuple):
    dtype: DataType
    # The axes from outermost to innermost.
    order: list[int]


class Signature(NamedTuple):
    inputs: list[Input]
    outputs: list[Output]

    def fields(self) -> tuple[Any, ...]:
        """As a kernel's ``Signature``."""
        parameters = [
            (name, dtype, [Axis(n, _core.DYNAMIC) for n in shape], True, written, number, False)
            for name, dtype, shape, written, number in self.inputs
        ]
        results = [(-1, dtype, order, [1] * len(order), Format.ND) for dtype, order in self.outputs]
        return parameters, results, True, False


class Schedule(NamedTuple):
    signature: Signature
    sizes: list[Size]
    checks: list[Check]
    buffers: list[Buffer]
    inputs: list[View]
    outputs: list[View]
    steps: list[Step]


def encode(value: Any) -> bytes:
    """As ``runtime/launch/Encoding.h`` does. A tuple is a struct, and a list a vector."""
    if isinstance(value, int | enum.Enum):
        return struct.pack("=q", getattr(value, "value", value))
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    if isinstance(value, bytes):
        return encode(len(value)) + value
    items = b"".join(map(encode, value.fields() if isinstance(value, Signature) else value))
    return encode(len(value)) + items if isinstance(value, list) else items
