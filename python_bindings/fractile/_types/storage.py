"""Dense layouts, plain and blocked, and conversion to and from them."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fractile._types.dtypes import DataType, width_of

Array = np.ndarray[Any, Any]

FRACTAL_ROWS = 16
_CACHE_LINE = 64


class Format(enum.IntEnum):
    """How a tensor is laid out. The numbers are Ascend's, which has none for ZN."""

    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    ZZ = 28
    NZ = 29
    ZN = 100


MATRIX_FORMATS = (Format.NZ, Format.ZZ, Format.ZN)


def takes_rank(format: Format, rank: int) -> bool:
    return format is Format.ND or (rank >= 2 if format in MATRIX_FORMATS else rank == 4)


def channel_axis(format: Format, rank: int) -> int:
    """The axis that a blocked format cuts into blocks of C0."""
    return rank - 2 if format is Format.ZN else rank - 1 if format in MATRIX_FORMATS else 1


def usual_c0(format: Format, dtype: DataType) -> int:
    if format is Format.NZ and dtype is DataType.DT_FP32:
        return 8
    return 32 if width_of(dtype) == 1 else 16


class Storage(NamedTuple):
    """The axes, slowest first, and the block along each; see ``#tile.storage``."""

    order: tuple[int, ...]
    blocks: tuple[int, ...]
    format: Format = Format.ND

    @classmethod
    def blocked(cls, format: Format, rank: int, c0: int, rows: int = FRACTAL_ROWS) -> "Storage":
        """``rows`` is for NZ, where 1 leaves M unpadded."""
        if format is Format.NC1HWC0:
            return cls((0, 1, 2, 3), (1, c0, 1, 1), format)
        if format is Format.FRACTAL_Z:
            return cls((1, 2, 3, 0), (FRACTAL_ROWS, c0, 1, 1), format)
        if format is not Format.NZ:
            fractal = (c0, FRACTAL_ROWS) if format is Format.ZN else (FRACTAL_ROWS, c0)
            return cls(tuple(range(rank)), (1,) * (rank - 2) + fractal, format)
        return cls((*range(rank - 2), rank - 1, rank - 2), (1,) * (rank - 2) + (rows, c0), format)

    @classmethod
    def by_pitch(cls, pitches: Sequence[float], movable: Sequence[int]) -> "Storage":
        """Plain storage with the ``movable`` axes sorted by pitch, and the others in place."""
        ranked = iter(sorted(movable, key=lambda axis: -pitches[axis]))
        order = tuple(next(ranked) if axis in movable else axis for axis in range(len(pitches)))
        return cls(order, (1,) * len(order))

    @property
    def is_turned(self) -> bool:
        """Whether each block is column-major."""
        return self.format is Format.ZN

    def inner_axes(self) -> list[int]:
        """The logical axes that have a storage axis within the block. C0 always has."""
        channels = channel_axis(self.format, len(self.order))
        axes = [axis for axis, block in enumerate(self.blocks) if block > 1 or axis == channels]
        return axes[::-1] if self.is_turned else axes

    @property
    def _joined(self) -> int:
        """How many of the slowest axes share the first axis of the storage."""
        return 3 if self.format is Format.FRACTAL_Z else 1

    def _counts(self, shape: Sequence[int]) -> list[int]:
        return [-(-shape[axis] // self.blocks[axis]) for axis in self.order]

    def shape_for(self, shape: Sequence[int]) -> tuple[int, ...]:
        counts, inner = self._counts(shape), [self.blocks[axis] for axis in self.inner_axes()]
        return (math.prod(counts[: self._joined]), *counts[self._joined :], *inner)

    def locate(self, shape: Sequence[int], axis: int) -> tuple[int, int, int]:
        """The storage axis that counts the blocks of ``axis``, the steps on it from one block to
        the next, and the storage axis within a block or -1."""
        place, inner = self.order.index(axis), self.inner_axes()
        within = len(shape) - self._joined + 1 + inner.index(axis) if axis in inner else -1
        steps = math.prod(self._counts(shape)[place + 1 : self._joined])
        return max(place - self._joined + 1, 0), steps, within

    def _pairs(self, shape: Sequence[int]) -> tuple[list[int], list[int]]:
        """The shape with each axis split in two, and the order that those are stored in."""
        pairs = [n for size, b in zip(shape, self.blocks, strict=True) for n in (-(-size // b), b)]
        inner = list(range(1, len(pairs), 2))
        return pairs, [2 * axis for axis in self.order] + (inner[::-1] if self.is_turned else inner)

    def pack(self, plain: Array) -> Array:
        """A copy in this storage, padded with zeros, that starts on a cache line."""
        pairs, order = self._pairs(plain.shape)
        padded = np.zeros(np.multiply(pairs[::2], pairs[1::2]), plain.dtype)
        padded[tuple(map(slice, plain.shape))] = plain
        memory = np.empty(padded.nbytes + _CACHE_LINE, np.uint8)
        stored = memory[-memory.ctypes.data % _CACHE_LINE :][: padded.nbytes].view(plain.dtype)
        stored.reshape([pairs[axis] for axis in order])[...] = padded.reshape(pairs).transpose(
            order
        )
        return stored.reshape(self.shape_for(plain.shape))

    def unpack(self, stored: Array, shape: Sequence[int]) -> Array:
        """A row-major copy."""
        pairs, order = self._pairs(shape)
        split = stored.reshape([pairs[axis] for axis in order]).transpose(np.argsort(order))
        padded = split.reshape(np.multiply(pairs[::2], pairs[1::2]))
        return padded[tuple(map(slice, shape))].copy()


class FractalImage(Storage):
    """NC1HWC0 with each image's pixels in whole fractals: (N, C1, ceil(H W / 16), 16, C0)."""

    __slots__ = ()

    def shape_for(self, shape: Sequence[int]) -> tuple[int, ...]:
        images, blocks, height, width, c0 = super().shape_for(shape)
        return images, blocks, -(-height * width // FRACTAL_ROWS), FRACTAL_ROWS, c0

    def locate(self, shape: Sequence[int], axis: int) -> tuple[int, int, int]:
        return (3, shape[3], -1) if axis == 2 else super().locate(shape, axis)

    def pack(self, plain: Array) -> Array:
        images, channels, height, width = plain.shape
        pixels = Storage((0, 1, 2), (1, self.blocks[1], 1), self.format)
        padding = (0, 0), (0, 0), (0, -height * width % FRACTAL_ROWS)
        padded = np.pad(plain.reshape(images, channels, height * width), padding)
        return pixels.pack(padded).reshape(self.shape_for(plain.shape))

    def unpack(self, stored: Array, shape: Sequence[int]) -> Array:
        images, blocks, fractals, rows, c0 = stored.shape
        pixels = stored.reshape(images, blocks, fractals * rows, c0)[:, :, : shape[2] * shape[3]]
        return super().unpack(pixels, shape)


class PanelFilter(Storage):
    """A filter in panels of output channels: (ceil(Co / width), Kh, Kw, Ci, width)."""

    __slots__ = ()

    @classmethod
    def of_width(cls, width: int) -> "PanelFilter":
        return cls((0, 2, 3, 1), (width, 1, 1, 1), Format.FRACTAL_Z)

    def inner_axes(self) -> list[int]:
        return [0]

    @property
    def _joined(self) -> int:
        return 1


class WordPanels(Storage):
    """Matrices in panels whose 32-bit words each hold a few rows of one column:
    (..., ceil(N / width), ceil(K / rows), width, rows)."""

    __slots__ = ()

    @classmethod
    def of(cls, rank: int, width: int, rows: int) -> "WordPanels":
        return cls(*Storage.blocked(Format.NZ, rank, width, rows))

    @property
    def is_turned(self) -> bool:
        return True
