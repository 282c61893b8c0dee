"""Random bits from a seed and a count: Threefry-2x32."""

from typing import Any

from fractile._language.backend import backend
from fractile._language.creation import arange, new_shape
from fractile._language.elementwise import cast
from fractile._language.index import Size
from fractile._language.sizes import is_size
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import DataType
from fractile._types.errors import OperandError

_ROUNDS = 13
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_WORD = DataType.DT_UINT32


def _integer(name: str, value: Any) -> Tile:
    if not is_size(value) or (type(value) is int and not -(2**63) <= value < 2**64):
        raise OperandError._at(f"the {name} must be an integer of 64 bits, not {value!r}")
    return cast(value, DataType.DT_INT64)


def _counts(shape: Shape, first: Tile) -> Tile:
    """Row-major, from ``first`` on."""
    strides: list[Size] = [1]
    for size in reversed(shape[1:]):
        strides.insert(0, strides[0] * size)
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=False)):
        steps = arange(size) if axis == len(shape) - 1 else arange(size) * stride
        first = first[..., None] + steps
    return first


def _halves(x: Tile) -> list[Tile]:
    return [cast(x, _WORD), cast(x >> 32, _WORD)]


def words(seed: object, shape: object, offset: object) -> tuple[Tile, Tile]:
    """Two words for each element."""
    backend("ft.random")
    keys = _halves(_integer("seed", seed))
    keys.append(keys[0] ^ keys[1] ^ _PARITY)
    low, high = _halves(_counts(new_shape(shape), _integer("offset", offset)))
    low, high = low + keys[0], high + keys[1]
    for number in range(_ROUNDS):
        turn = _ROTATIONS[number % 8]
        low = low + high
        high = (high << turn | high >> (32 - turn)) ^ low
        if number % 4 == 3:
            step = number // 4 + 1
            low, high = low + keys[step % 3], high + (keys[(step + 1) % 3] + step)
    return low, high


def fraction(word: Tile) -> Tile:
    """Its top 24 bits, below the point."""
    share: Tile = cast(cast(word >> 8, DataType.DT_INT32), DataType.DT_FP32) * 2.0**-24
    return share
