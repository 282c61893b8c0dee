"""What an ``ft.Quantized`` is inside a kernel.

Its product is a plain matmul whose operands are maps, so every target runs it. The CPU knows their
form (``compiler/cpu/matmul/Scales.h``).
"""

from typing import Any

from fractile._language import tile as tiles
from fractile._language.arranging import pad
from fractile._language.backend import backend, with_rule
from fractile._language.elementwise import bitcast, cast, in_dtype
from fractile._language.functions import clip, maximum, where
from fractile._language.index import Size, require, require_equal
from fractile._language.primitives import round
from fractile._language.reductions import amax
from fractile._language.shapes import broadcast_to, reshape
from fractile._language.sizes import as_size, differ, is_size
from fractile._language.tile import Shape, Tile, show
from fractile._types.codes import Scheme
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError

_FP32 = DataType.DT_FP32
_LARGEST_CODE = 127


def _spread(rows: Tile, count: int) -> Tile:
    """Each row so many times."""
    *batch, height, width = rows.shape
    return reshape(
        broadcast_to(rows[..., None, :], (*batch, height, count, width)),
        (*batch, height * count, width),
    )


def _padded(x: Tile, size: Size) -> Tile:
    return (
        x
        if not differ(x.shape[-1], size)
        else pad(x, [(0, 0)] * (x.ndim - 1) + [(0, size - x.shape[-1])])
    )


@with_rule(lambda args, y, g: (reshape(g, args[0].shape), None))
def _rounded(groups: Tile, shape: Shape) -> Any:
    """To 8 bits, with a scale for each group. It is still a float, and a gradient passes straight
    through."""
    largest = amax(abs(groups), -1, keepdim=True)
    scales = largest / _LARGEST_CODE
    levels = round(groups / where(scales == 0, 1, scales))
    codes, stored = (
        backend().empty(groups.shape, DataType.DT_INT8),
        backend().empty(scales.shape, _FP32),
    )
    codes[...], stored[...] = (
        cast(clip(levels, -_LARGEST_CODE, _LARGEST_CODE), DataType.DT_INT8),
        scales,
    )
    # The bound lets the compiler choose instructions that -128 would overflow.
    bounded = maximum(reshape(codes, shape), -_LARGEST_CODE)
    return cast(bounded, _FP32) * reshape(broadcast_to(stored, groups.shape), shape)


class QuantizedTile(tiles.Weights):
    """It may be indexed along its batch axes, multiplied from the left, and dequantised."""

    dtype = _FP32
    __array_ufunc__ = None

    def __init__(self, words: Tile, scheme: Scheme) -> None:
        self._words, self._scheme = words, scheme

    @classmethod
    def checked(cls, name: str, words: Tile, scheme: Scheme) -> "QuantizedTile":
        """Compiled code may be given any words of the same shape."""
        tag = as_size(words[(*[0] * (words.ndim - 2), -1, 0)], "a tag", saturate=True)
        problem = f"'{name}' is not quantised in the way that the kernel was compiled for"
        require(tag == scheme.tag, problem, fault="shape")
        return cls(words, scheme)

    @property
    def shape(self) -> Shape:
        return (*self._words.shape[:-2], self._scheme.depth, self._words.shape[-1])

    @property
    def ndim(self) -> int:
        return self._words.ndim

    def __getitem__(self, key: Any) -> "QuantizedTile":
        entries = key if isinstance(key, tuple) else (key,)
        if len(entries) > self.ndim - 2 or not all(
            is_size(e) or isinstance(e, slice) for e in entries
        ):
            self.refuse("indexed along K or N, or by a tile")
        return QuantizedTile(self._words[key], self._scheme)

    def __rmatmul__(self, x: object) -> Tile:
        product: Tile = tiles.as_tile(x, "operand 'a' of matmul") @ self
        return product

    def _weights(self) -> Any:
        """With the padding of each group."""
        scheme = self._scheme
        words, scales, zeros = (self._words[..., rows, :] for rows in scheme.sections)
        height, count = words.shape[-2], len(scheme.shifts)
        shifts = reshape(broadcast_to(scheme.shifts, (height, count)), (height * count,))[:, None]
        codes = cast(_spread(words, count) >> shifts & (2**scheme.bits - 1), _FP32)
        zero = (
            bitcast(_spread(zeros, scheme.padded_group), _FP32)
            if scheme.zero is None
            else scheme.zero
        )
        return (codes - zero) * bitcast(_spread(scales, scheme.padded_group), _FP32)

    def dequantize(self) -> Any:
        scheme, (*batch, depth, columns) = self._scheme, self.shape
        if scheme.padded_group == scheme.group:
            return self._weights()[..., :depth, :]
        groups = reshape(self._weights(), (*batch, scheme.groups, scheme.padded_group, columns))
        return +reshape(groups[..., : scheme.group, :], (*batch, -1, columns))[..., :depth, :]

    def operands(self, x: Tile) -> tuple[Tile, Tile]:
        scheme = self._scheme
        if not is_float(x.dtype):
            raise OperandError._at(
                f"quantised weights multiply floats, not {name_of(x.dtype)}",
                "For products of integers, quantise with activations='int8'.",
            )
        if differ(x.shape[-1], scheme.depth):
            raise OperandError._at(
                f"matmul of {show(x.shape)} by {show(self.shape)}: K does not match"
            )
        require_equal(x.shape[-1], scheme.depth, "matmul of {0} columns by {1} rows")
        rows, depth = x.shape[:-1], scheme.groups * scheme.padded_group
        if not isinstance(x.shape[-1], int):
            x = reshape(x, (*rows, scheme.depth))
        if scheme.groups == 1 or scheme.padded_group == scheme.group:
            x = _padded(x, depth)
        else:
            groups = reshape(
                _padded(x, scheme.groups * scheme.group), (*rows, scheme.groups, scheme.group)
            )
            x = reshape(_padded(groups, scheme.padded_group), (*rows, depth))
        if scheme.activations:
            x = _rounded(
                reshape(in_dtype(x, _FP32), (*rows, scheme.groups, scheme.padded_group)), x.shape
            )
        return x, self._weights()
