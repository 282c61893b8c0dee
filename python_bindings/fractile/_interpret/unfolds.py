"""Unfolds. NumPy has no such view, so each is a copy that follows the writes to its source."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fractile._language.backend import Digit
from fractile._types.storage import Array


class _Unfold(NamedTuple):
    source: Array
    offsets: Sequence[int]
    digits: Sequence[Digit]

    def fill(self, copy: Array) -> None:
        counts: Any = [digit.values for digit in self.digits]
        index: list[Any] = list(self.offsets)
        for digit, values in zip(self.digits, np.indices(counts, sparse=True), strict=True):
            index[digit.axis] = index[digit.axis] + values * digit.step
        # Whatever is outside reads the one zero that is added to each axis.
        pairs = zip(index, self.source.shape, strict=True)
        inside = tuple(np.where((i >= 0) & (i < size), i, size) for i, size in pairs)
        padded = np.zeros([size + 1 for size in self.source.shape], self.source.dtype)
        padded[tuple(map(slice, self.source.shape))] = self.source
        copy.reshape(counts)[...] = padded[inside]


class Unfolds:
    def __init__(self) -> None:
        # Oldest first, so that a source comes before what is made of it.
        self._copies: list[tuple[weakref.ref[Array], _Unfold]] = []

    def make(
        self, source: Array, offsets: Sequence[int], digits: Sequence[Digit], shape: Any
    ) -> Array:
        copy, unfold = np.empty(shape, source.dtype), _Unfold(source, offsets, digits)
        unfold.fill(copy)
        self._copies = [entry for entry in self._copies if entry[0]() is not None]
        self._copies.append((weakref.ref(copy), unfold))
        return copy

    def follow(self, written: Array) -> None:
        changed = [written]
        for reference, unfold in self._copies:
            copy = reference()
            if copy is not None and any(np.may_share_memory(unfold.source, a) for a in changed):
                unfold.fill(copy)
                changed.append(copy)
