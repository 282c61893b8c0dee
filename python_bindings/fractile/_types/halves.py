"""Elements as NumPy stores them. It has no bf16, so those are kept as their bits."""

from typing import Any

import numpy as np

from fractile._types.dtypes import DataType, name_of
from fractile._types.storage import Array


def storage_dtype(dtype: DataType) -> np.dtype[Any]:
    return np.dtype("uint16" if dtype is DataType.DT_BF16 else name_of(dtype))


def to_storage(values: Array, dtype: DataType) -> Array:
    """Floats round to nearest even, and integers wrap."""
    with np.errstate(all="ignore"):
        if dtype is not DataType.DT_BF16:
            return values.astype(name_of(dtype))
        wide = values.astype(np.float32)
        bits = wide.view(np.uint32).astype(np.uint64)
        rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return np.where(np.isnan(wide), bits >> 16 | 0x40, rounded).astype(np.uint16)


def from_storage(stored: Array, dtype: DataType) -> Array:
    """Half floats come out as fp32."""
    if dtype is DataType.DT_BF16:
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32) if dtype is DataType.DT_FP16 else stored
