"""Element types, which come from the runtime's table (runtime/abi/DTypes.def)."""

import enum
from typing import Any, NamedTuple

import numpy as np

from fractile._core import NumberKind, dtypes
from fractile._types.errors import ArgumentError, OperandError


class _Row(NamedTuple):
    code: int
    public_name: str
    # What NumPy and torch call it.
    name: str
    ir_type: str
    kind: NumberKind
    bits: int


_TABLE = {row.public_name: row for row in map(_Row._make, dtypes())}


class DataType(enum.Enum):
    """The type of a tensor's elements."""

    # Spelt out for type checkers. A row without a member fails on import.
    DT_FP32 = _TABLE["FP32"].code
    DT_FP16 = _TABLE["FP16"].code
    DT_BF16 = _TABLE["BF16"].code
    DT_INT8 = _TABLE["INT8"].code
    DT_UINT8 = _TABLE["UINT8"].code
    DT_INT16 = _TABLE["INT16"].code
    DT_INT32 = _TABLE["INT32"].code
    DT_UINT32 = _TABLE["UINT32"].code
    DT_INT64 = _TABLE["INT64"].code
    DT_UINT64 = _TABLE["UINT64"].code
    DT_BOOL = _TABLE["BOOL"].code
    DT_FP64 = _TABLE["FP64"].code
    DT_UINT16 = _TABLE["UINT16"].code
    DT_FP8_E4M3 = _TABLE["FP8_E4M3"].code
    DT_FP8_E5M2 = _TABLE["FP8_E5M2"].code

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


_ROWS = {DataType(row.code): row for row in _TABLE.values()}
BY_NAME = {row.name: dtype for dtype, row in _ROWS.items()}


def _kind_among(*kinds: NumberKind) -> frozenset[DataType]:
    return frozenset(dtype for dtype, row in _ROWS.items() if row.kind in kinds)


_FLOATS = _kind_among(NumberKind.FLOAT, NumberKind.BFLOAT, NumberKind.FINITE_FLOAT)
_UNSIGNED = _kind_among(NumberKind.UNSIGNED)
_SIGNED = _FLOATS | _kind_among(NumberKind.SIGNED)

# The error that a new order of the sums may make, relative to the largest element.
_TOLERANCES = {
    DataType.DT_FP64: 1e-12,
    DataType.DT_FP32: 1e-4,
    DataType.DT_FP16: 4e-3,
    DataType.DT_BF16: 3e-2,
    DataType.DT_FP8_E4M3: 0.13,
    DataType.DT_FP8_E5M2: 0.26,
}


def name_of(dtype: DataType) -> str:
    return _ROWS[dtype].name


def ir_type(dtype: DataType) -> str:
    return _ROWS[dtype].ir_type


def c_type_of(dtype: DataType) -> str:
    """C has no narrow floats, so an exported header takes their bits."""
    if is_half(dtype) or is_fp8(dtype):
        return f"uint{8 * width_of(dtype)}_t"
    return {"float32": "float", "float64": "double", "bool": "bool"}.get(
        name_of(dtype), f"{name_of(dtype)}_t"
    )


def width_of(dtype: DataType) -> int:
    """The bytes of one element."""
    return -(-_ROWS[dtype].bits // 8)


def tolerance_of(dtype: DataType) -> float:
    return _TOLERANCES[dtype] if is_float(dtype) else 0


def is_float(dtype: DataType) -> bool:
    return dtype in _FLOATS


def is_half(dtype: DataType) -> bool:
    """Whether it is a float that is computed in fp32."""
    return dtype is DataType.DT_FP16 or dtype is DataType.DT_BF16


def is_fp8(dtype: DataType) -> bool:
    return is_float(dtype) and width_of(dtype) == 1


def is_foreign(dtype: DataType) -> bool:
    """Whether NumPy has it only from ``ml_dtypes``."""
    return dtype is DataType.DT_BF16 or is_fp8(dtype)


def working_dtype(*dtypes: DataType) -> DataType:
    """The floats in which sums and formulas of these are computed."""
    return DataType.DT_FP64 if DataType.DT_FP64 in dtypes else DataType.DT_FP32


def is_unsigned(dtype: DataType) -> bool:
    """A boolean is neither this nor signed."""
    return dtype in _UNSIGNED


def is_signed(dtype: DataType) -> bool:
    """Whether it has negative values, as floats do too."""
    return dtype in _SIGNED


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
    if name not in BY_NAME:
        raise OperandError._at(
            f"{name} is not a supported dtype", f"The dtypes are {', '.join(BY_NAME)}."
        )
    return BY_NAME[name]


def to_numpy(dtype: DataType) -> np.dtype[Any]:
    if not is_foreign(dtype):
        return np.dtype(name_of(dtype))
    try:
        import ml_dtypes
    except ImportError:
        raise ArgumentError._at(
            f"NumPy has no {name_of(dtype)} of its own", "Install ml_dtypes, or pass torch tensors."
        ) from None
    foreign: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name_of(dtype)))
    return foreign
