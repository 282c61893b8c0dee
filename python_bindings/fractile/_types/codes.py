"""How quantised weights lie in one matrix of 32-bit words.

Its rows are the codes, then the scales, then any zero points, and last a tag that stands for
all the rest of this scheme. Codes are unsigned, and each group is padded to whole words.
"""

import zlib
from typing import NamedTuple

import numpy as np

from fractile._types.storage import Array

# A group from this size on is padded to a multiple of it, which is what a micro-kernel unrolls.
_LONG = 32


class Scheme(NamedTuple):
    bits: int
    depth: int
    group: int
    # None if each group has its own.
    zero: float | None
    activations: str | None

    @property
    def groups(self) -> int:
        return -(-self.depth // self.group)

    @property
    def shifts(self) -> Array:
        """Where each code of a word is. Four neighbours are in its four bytes."""
        return np.array([8 * (k % 4) + 4 * (k // 4) for k in range(32 // self.bits)], np.int32)

    @property
    def padded_group(self) -> int:
        return self.group + -self.group % (_LONG if self.group > _LONG else len(self.shifts))

    @property
    def sections(self) -> tuple[slice, slice, slice]:
        """The rows of the codes, of the scales and of the zero points."""
        words = self.groups * self.padded_group // len(self.shifts)
        scales = words + self.groups
        return slice(words), slice(words, scales), slice(scales, -1)

    @property
    def tag(self) -> int:
        return zlib.crc32(repr(tuple(self)).encode()) >> 1 | 1

    def grouped(self, matrix: Array) -> Array:
        """``[..., K, N]`` as ``[..., groups, group, N]``, with zeros after the last row."""
        *batch, _, columns = matrix.shape
        return _padded(matrix, self.groups * self.group).reshape(
            *batch, self.groups, self.group, columns
        )

    def flat(self, groups: Array) -> Array:
        rows = groups[..., : self.group, :].reshape(*groups.shape[:-3], -1, groups.shape[-1])
        return rows[..., : self.depth, :]

    def pack(self, codes: Array, scales: Array, zeros: Array) -> Array:
        *batch, _, columns = codes.shape
        fields = _padded(self.grouped(codes), self.padded_group).reshape(
            *batch, -1, len(self.shifts), columns
        )
        words = sum(
            fields[..., k, :].astype(np.uint32) << int(shift) for k, shift in enumerate(self.shifts)
        )
        floats = (
            [scales] if self.zero is not None else [scales, np.broadcast_to(zeros, scales.shape)]
        )
        tag = np.full((*batch, 1, columns), self.tag, np.uint32)
        return np.concatenate(
            [words, *(x.astype(np.float32).view(np.uint32) for x in floats), tag], -2
        )

    def unpack(self, words: Array) -> tuple[Array, Array, Array]:
        *batch, _, columns = words.shape
        codes, scales, zeros = (words[..., rows, :] for rows in self.sections)
        fields = [
            (codes >> int(shift)).astype(np.uint8) & (2**self.bits - 1) for shift in self.shifts
        ]
        groups = np.stack(fields, -2).reshape(*batch, self.groups, self.padded_group, columns)
        points = zeros.view(np.float32) if self.zero is None else np.array(self.zero, np.float32)
        return self.flat(groups), scales.view(np.float32), points


def _padded(matrix: Array, rows: int) -> Array:
    widths = [(0, 0)] * (matrix.ndim - 2) + [(0, rows - matrix.shape[-2]), (0, 0)]
    return matrix if rows == matrix.shape[-2] else np.pad(matrix, widths)
