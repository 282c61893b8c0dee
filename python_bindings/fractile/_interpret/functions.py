"""The functions of ``tile.apply`` on NumPy arrays, whose floats are fp32 or float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fractile._language.primitives import MEANINGS
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.halves import to_storage
from fractile._types.storage import Array


def _power(x: Array, y: Array) -> Any:
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where(y >= 0, np.power(x, np.maximum(y, 0)), (abs(x) == 1) * np.power(x, y & 1))


def _in_float64(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda x: function(x.astype(np.float64))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "copy": np.copy,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": _power,
    "min": np.minimum,
    "max": np.maximum,
    "neg": np.negative,
    "abs": np.abs,
    **{name: _in_float64(meaning) for name, meaning in MEANINGS.items()},
    "flushing_exp": _in_float64(MEANINGS["exp"]),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
}


def convert(values: Array, dtype: DataType) -> Array:
    """The storage of ``values`` as ``ft.cast`` converts them."""
    if values.dtype.kind != "f" or is_float(dtype) or dtype is DataType.DT_BOOL:
        return to_storage(values, dtype)
    limits, wide = np.iinfo(name_of(dtype)), values.astype(np.float64)
    inside = np.where((wide > limits.min) & (wide < limits.max), wide, 0).astype(limits.dtype)
    least, most = (np.array(limit, limits.dtype) for limit in (limits.min, limits.max))
    return np.where(wide >= limits.max, most, np.where(wide <= limits.min, least, inside))
