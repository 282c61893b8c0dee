"""How a new tile is laid out."""

from collections.abc import Sequence
from typing import NamedTuple

from fractile._blocked import Format


class Storage(NamedTuple):
    """The axes, slowest first, and the block along each; see ``#tile.storage``."""

    order: tuple[int, ...]
    blocks: tuple[int, ...]
    format: Format = Format.ND


def in_order_of(pitches: Sequence[float], movable: Sequence[int]) -> Storage:
    """Plain storage with the ``movable`` axes sorted by pitch, and the others in place."""
    ranked = iter(sorted(movable, key=lambda axis: -pitches[axis]))
    order = tuple(next(ranked) if axis in movable else axis for axis in range(len(pitches)))
    return Storage(order, (1,) * len(order))


def nz(rank: int, rows: int, columns: int) -> Storage:
    order = (*range(rank - 2), rank - 1, rank - 2)
    return Storage(order, (1,) * (rank - 2) + (rows, columns), Format.NZ)
