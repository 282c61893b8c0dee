"""Random numbers inside a kernel.

Element ``i`` depends only on the seed and on ``offset + i``, so a block of a tile can be drawn by
itself, in any order. The generator is Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw,
"Parallel random numbers: as easy as 1, 2, 3", 2011), with the seed as its key.
"""

import math as _math

from fractile._language import counters as _counters
from fractile._language import primitives as _primitives
from fractile._language.tile import Tile as _Tile

__all__ = ["normal", "uniform"]


def uniform(seed: object, shape: object, offset: object = 0) -> _Tile:
    """fp32 multiples of 2^-24 from 0 up to 1, with the same bits on every target."""
    return _counters.fraction(_counters.words(seed, shape, offset)[0])


def normal(seed: object, shape: object, offset: object = 0) -> _Tile:
    """fp32 numbers of the standard normal distribution, by the Box-Muller transform."""
    first, second = map(_counters.fraction, _counters.words(seed, shape, offset))
    radius = _primitives.sqrt(-2 * _primitives.log(1 - first))
    drawn: _Tile = radius * _primitives.cos(2 * _math.pi * second)
    return drawn
