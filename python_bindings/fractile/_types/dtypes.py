"""Element types."""

import enum
from typing import Any

import numpy as np

from fractile._types.errors import ArgumentError, OperandError


class DataType(enum.Enum):
    """The type of a tensor's elements."""

    # Numbered as the runtime's DType.
    DT_FP32 = 0
    DT_FP16 = 1
    DT_BF16 = 2
    DT_INT8 = 3
    DT_UINT8 = 4
    DT_INT16 = 5
    DT_INT32 = 6
    DT_UINT32 = 7
    DT_INT64 = 8
    DT_UINT64 = 9
    DT_BOOL = 10

    def __repr__(self) -> str:
        return f"ft.{self.name}"

    def __eq__(self, other: object) -> bool:
        """It equals NumPy's and torch's names for it too."""
        if isinstance(other, DataType):
            return self is other
        return other is not None and foreign_name(other) == name_of(self)

    __hash__ = object.__hash__

    @property
    def dtype(self) -> np.dtype[Any]:
        """What NumPy takes it for, as in ``np.finfo(x.dtype)``."""
        return to_numpy(self)


# What NumPy and torch call each type, and what the tile dialect does.
_SPELLINGS = {
    DataType.DT_FP32: ("float32", "f32"),
    DataType.DT_FP16: ("float16", "f16"),
    DataType.DT_BF16: ("bfloat16", "bf16"),
    DataType.DT_INT8: ("int8", "i8"),
    DataType.DT_UINT8: ("uint8", "ui8"),
    DataType.DT_INT16: ("int16", "i16"),
    DataType.DT_INT32: ("int32", "i32"),
    DataType.DT_UINT32: ("uint32", "ui32"),
    DataType.DT_INT64: ("int64", "i64"),
    DataType.DT_UINT64: ("uint64", "ui64"),
    DataType.DT_BOOL: ("bool", "i1"),
}
BY_NAME = {name: dtype for dtype, (name, _) in _SPELLINGS.items()}


def name_of(dtype: DataType) -> str:
    return _SPELLINGS[dtype][0]


def ir_type(dtype: DataType) -> str:
    return _SPELLINGS[dtype][1]


def is_float(dtype: DataType) -> bool:
    return "float" in name_of(dtype)


def width_of(dtype: DataType) -> int:
    """The bytes of one element."""
    return 2 if dtype is DataType.DT_BF16 else np.dtype(name_of(dtype)).itemsize


def foreign_name(dtype: Any) -> str:
    """The name of a NumPy or torch dtype, or of anything NumPy takes for one."""
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    try:
        return repr(dtype) if dtype is None else str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        return dtype if isinstance(dtype, str) else repr(dtype)


def as_dtype(dtype: object) -> DataType:
    if isinstance(dtype, DataType):
        return dtype
    name = foreign_name(dtype)
    if name == "float64":
        raise OperandError._at(
            "float64 is not supported", "Use ft.DT_FP32, and cast data with x.astype(np.float32)."
        )
    if name not in BY_NAME:
        raise OperandError._at(
            f"{name} is not a supported dtype", f"The dtypes are {', '.join(BY_NAME)}."
        )
    return BY_NAME[name]


def to_numpy(dtype: DataType) -> np.dtype[Any]:
    if dtype is not DataType.DT_BF16:
        return np.dtype(name_of(dtype))
    try:
        import ml_dtypes
    except ImportError:
        raise ArgumentError._at(
            "NumPy has no bfloat16 of its own", "Install ml_dtypes, or pass torch tensors."
        ) from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16
