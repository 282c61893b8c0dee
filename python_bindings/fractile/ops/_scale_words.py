"""The uint64 word that holds a scale, an offset and a shift, as Ascend lays them out."""

from typing import Any

import numpy as np

import fractile as ft
from fractile._language.tile import Tile
from fractile._types.errors import ArgumentError
from fractile._types.tensors import is_torch

# The top 19 bits of an fp32, in their own place.
_SCALE_BITS = 0xFFFFE000
_SHIFT_AT, _SHIFT_BITS = 32, 0xF
_OFFSET_AT, _OFFSET_BITS = 37, 0x1FF
_MARK_AT = 46


def _numbers(name: str, value: Any) -> np.ndarray[Any, Any]:
    array = np.asarray(value.detach().double() if is_torch(value) else value)
    if array.dtype.kind not in "iufV":
        raise ArgumentError._at(f"'{name}' must hold numbers, not {value!r}")
    return array.astype(np.float64)


def _whole(name: str, value: Any, least: int, most: int) -> np.ndarray[Any, Any]:
    array = _numbers(name, value)
    if not ((array == np.floor(array)) & (array >= least) & (array <= most)).all():
        raise ArgumentError._at(f"'{name}' must hold integers from {least} to {most}")
    return array.astype(np.int64)


def pack_scale(scale: Any, offset: Any = 0, shift: Any = 1) -> np.ndarray[Any, Any]:
    """The scale words, as a uint64 array. The arguments broadcast.

    A scale keeps 10 bits of its mantissa, truncated. An offset is from -256 to 255, and a shift
    from 1 to 16.
    """
    with np.errstate(over="ignore"):
        scales = _numbers("scale", scale).astype(np.float32)
    if not np.isfinite(scales).all():
        raise ArgumentError._at("'scale' must be finite in fp32")
    offsets, shifts = _whole("offset", offset, -256, 255), _whole("shift", shift, 1, 16)
    try:
        words = (
            scales.view(np.uint32).astype(np.int64) & _SCALE_BITS
            | (shifts - 1) << _SHIFT_AT
            | (offsets & _OFFSET_BITS) << _OFFSET_AT
            | 1 << _MARK_AT
        )
    except ValueError:
        shapes = ", ".join(str(list(x.shape)) for x in (scales, offsets, shifts))
        raise ArgumentError._at(
            f"'scale', 'offset' and 'shift' have shapes {shapes}, which do not broadcast"
        ) from None
    return np.asarray(words).astype(np.uint64)


def is_marked(words: Tile) -> Any:
    return words >> _MARK_AT == 1


def scale_of(words: Tile) -> Tile:
    return ft.bitcast(ft.cast(words, ft.DT_UINT32) & _SCALE_BITS, ft.DT_FP32)


def offset_of(words: Tile) -> Any:
    """Nine bits of two's complement."""
    return (ft.cast(words >> _OFFSET_AT, ft.DT_INT32) & _OFFSET_BITS ^ 256) - 256


def shift_of(words: Tile) -> Any:
    return (ft.cast(words >> _SHIFT_AT, ft.DT_INT32) & _SHIFT_BITS) + 1
