"""Elements as NumPy stores them. It has no bf16 or fp8, so those are kept as their bits."""

import functools
from typing import Any

import numpy as np

from fractile._types.dtypes import DataType, is_foreign, is_fp8, name_of, width_of
from fractile._types.storage import Array


def storage_dtype(dtype: DataType) -> np.dtype[Any]:
    return np.dtype(f"u{width_of(dtype)}" if is_foreign(dtype) else name_of(dtype))


@functools.cache
def _ladder(dtype: DataType) -> Array:
    """What each code of an fp8 would stand for, up to the first that is no finite number."""
    mantissa, bias, special = (3, 7, 0x7F) if dtype is DataType.DT_FP8_E4M3 else (2, 15, 0x7C)
    exponent, fraction = np.divmod(np.arange(special + 1), 2**mantissa)
    sizes: Array = ((exponent > 0) + fraction / 2**mantissa) * 2.0 ** (
        np.maximum(exponent, 1) - bias
    )
    return sizes


def _to_fp8(values: Array, dtype: DataType) -> Array:
    halfway = (_ladder(dtype)[1:] + _ladder(dtype)[:-1]) / 2
    down, up = (np.searchsorted(halfway, abs(values), side) for side in ("left", "right"))
    codes = np.where(np.isnan(values), 0x7F, np.where(down % 2, up, down))
    return np.asarray(codes | np.signbit(values) << 7, np.uint8)


def _to_bf16(values: Array) -> Array:
    wide = values.astype(np.float32)
    bits = wide.view(np.uint32).astype(np.int64)
    if values.dtype == np.float64:
        # What the first rounding lost decides a tie in the second.
        is_tie = (bits & 0xFFFF == 0x8000) & np.isfinite(wide)
        bits += np.where(is_tie, np.sign(abs(values) - abs(wide)), 0).astype(np.int64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(wide), bits >> 16 | 0x40, rounded).astype(np.uint16)


def to_storage(values: Array, dtype: DataType) -> Array:
    """Floats round to nearest even, and integers wrap."""
    with np.errstate(all="ignore"):
        if is_fp8(dtype):
            return _to_fp8(values.astype(np.float64), dtype)
        return _to_bf16(values) if is_foreign(dtype) else values.astype(name_of(dtype))


def from_storage(stored: Array, dtype: DataType) -> Array:
    """Narrow floats come out as fp32."""
    if is_fp8(dtype):
        finite = _ladder(dtype)[:-1]
        sizes = np.full(128, np.nan, np.float32)
        sizes[: len(finite)] = finite
        if dtype is DataType.DT_FP8_E5M2:
            sizes[len(finite)] = np.inf
        return np.asarray(np.concatenate([sizes, -sizes])[stored])
    if dtype is DataType.DT_BF16:
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32) if dtype is DataType.DT_FP16 else stored
