"""Element types, and the one table of what is known about each."""

import enum
from typing import Any, NamedTuple

import numpy as np

from fractile._types.errors import ArgumentError, OperandError


class DataType(enum.Enum):
    """The type of a tensor's elements."""

    # Each value is the code of a row of `_TABLE`.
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


class _Kind(enum.Enum):
    FLOAT = enum.auto()
    SIGNED = enum.auto()
    UNSIGNED = enum.auto()
    BOOL = enum.auto()


class _Row(NamedTuple):
    # The runtime's, which is the value of the `DataType`.
    code: int
    # What NumPy and torch call it.
    name: str
    ir_type: str
    kind: _Kind
    width: int
    # C has no half floats, so an exported header takes their bits.
    c_type: str
    # The error that a new order of the sums may make, relative to the largest element.
    tolerance: float = 0


_TABLE = [
    _Row(0, "float32", "f32", _Kind.FLOAT, 4, "float", 1e-4),
    _Row(1, "float16", "f16", _Kind.FLOAT, 2, "uint16_t", 4e-3),
    _Row(2, "bfloat16", "bf16", _Kind.FLOAT, 2, "uint16_t", 3e-2),
    _Row(3, "int8", "i8", _Kind.SIGNED, 1, "int8_t"),
    _Row(4, "uint8", "ui8", _Kind.UNSIGNED, 1, "uint8_t"),
    _Row(5, "int16", "i16", _Kind.SIGNED, 2, "int16_t"),
    _Row(6, "int32", "i32", _Kind.SIGNED, 4, "int32_t"),
    _Row(7, "uint32", "ui32", _Kind.UNSIGNED, 4, "uint32_t"),
    _Row(8, "int64", "i64", _Kind.SIGNED, 8, "int64_t"),
    _Row(9, "uint64", "ui64", _Kind.UNSIGNED, 8, "uint64_t"),
    _Row(10, "bool", "i1", _Kind.BOOL, 1, "bool"),
]
_ROWS = {DataType(row.code): row for row in _TABLE}
BY_NAME = {row.name: dtype for dtype, row in _ROWS.items()}


def name_of(dtype: DataType) -> str:
    return _ROWS[dtype].name


def ir_type(dtype: DataType) -> str:
    return _ROWS[dtype].ir_type


def c_type_of(dtype: DataType) -> str:
    return _ROWS[dtype].c_type


def width_of(dtype: DataType) -> int:
    """The bytes of one element."""
    return _ROWS[dtype].width


def tolerance_of(dtype: DataType) -> float:
    return _ROWS[dtype].tolerance


def is_float(dtype: DataType) -> bool:
    return _ROWS[dtype].kind is _Kind.FLOAT


def is_half(dtype: DataType) -> bool:
    """Whether it is a float that is computed in fp32."""
    return dtype is DataType.DT_FP16 or dtype is DataType.DT_BF16


def is_unsigned(dtype: DataType) -> bool:
    """A boolean is neither this nor signed."""
    return _ROWS[dtype].kind is _Kind.UNSIGNED


def is_signed(dtype: DataType) -> bool:
    """Whether it has negative values, as floats do too."""
    return _ROWS[dtype].kind in (_Kind.FLOAT, _Kind.SIGNED)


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
