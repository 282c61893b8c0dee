"""The dtype in which operands meet."""

import numbers
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from fractile._language.index import Condition, Index
from fractile._language.integers import RunTimeBool, RunTimeInt
from fractile._language.tile import Operand, Tile, as_tile
from fractile._types.dtypes import (
    BY_NAME,
    DataType,
    is_float,
    is_half,
    is_unsigned,
    name_of,
    width_of,
    working_dtype,
)
from fractile._types.errors import OperandError

_BOOL, _INTEGER, _FLOAT = range(3)

# An index is as weak as the Python integer that it stands for.
Term = Operand | Index | Condition


def is_inverted(value: object) -> bool:
    return isinstance(value, Tile | Condition | RunTimeBool) and value._is_inverted


def as_term(value: object, what: str = "an operand", beside: Iterable[object] = ()) -> Term:
    if is_inverted(value):
        raise OperandError._at(
            "`~` of a condition is its opposite only in ft.when and ft.where, and as a number it "
            "would be Python's -1 or -2",
            "Turn the comparison round, or write `condition ^ True`.",
        )
    return _as_term(value, what, beside)


def as_terms(*values: object) -> tuple[Term, ...]:
    """The operands of one op."""
    return tuple(as_term(value, beside=values) for value in values)


def refuse_inverted_bool(term: Term, numbers: tuple[int, ...]) -> None:
    """A comparison that is known at compile time is a Python bool, whose ``~`` is a number."""
    if type(term) is int and term in numbers:
        raise OperandError._at(
            f"this condition is {term}, which is what `~` makes of a comparison that is known at "
            "compile time",
            "Turn the comparison round, or write `condition ^ True`.",
        )


def as_condition(value: object, what: str = "an operand") -> Term:
    """For a use as a truth value, where ``~`` means "not"."""
    term = _as_term(value, what)
    # -1 is true in either reading.
    refuse_inverted_bool(term, (-2,))
    return term


def _as_term(value: object, what: str, beside: Iterable[object] = ()) -> Term:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, Tile | Index | Condition):
        return value
    if isinstance(value, bool | np.bool_ | RunTimeBool):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return value if isinstance(value, RunTimeInt) else int(value)
    if isinstance(value, numbers.Real) or type(value).__name__ == "bfloat16":
        return float(value)  # type: ignore[arg-type]
    return as_tile(value, what, beside)


def dtype_of(term: Term) -> DataType:
    if isinstance(term, Tile):
        return term.dtype
    if isinstance(term, bool | Condition):
        return DataType.DT_BOOL
    return DataType.DT_FP32 if isinstance(term, float) else DataType.DT_INT64


def is_number(term: Term) -> bool:
    return not isinstance(term, Tile) or term._is_number


def is_weak(term: Term) -> bool:
    """Whether it is a tile that keeps double precision only until it meets another."""
    if not isinstance(term, Tile):
        return False
    return term._is_weak or (term._is_number and term.dtype is DataType.DT_FP64)


def is_loose(term: Term) -> bool:
    """Whether it is a number or a constant, with no say in the width of a float."""
    is_typed = isinstance(term, Tile) and (is_float(term.dtype) or not term._is_number)
    return is_weak(term) or not is_typed


def own_dtype(term: Term) -> DataType:
    """What it has once it is a tile."""
    return DataType.DT_FP32 if is_weak(term) else dtype_of(term)


def _float_for(terms: Sequence[Term]) -> DataType:
    """The cube's weak tiles are fp32 from the start."""
    keeps = all(is_loose(x) and not (is_weak(x) and dtype_of(x) is DataType.DT_FP32) for x in terms)
    return DataType.DT_FP64 if keeps else DataType.DT_FP32


def fits(number: int, dtype: DataType) -> bool:
    if dtype is DataType.DT_BOOL:
        return number in (0, 1)
    limits = np.iinfo(name_of(dtype))
    return limits.min <= number <= limits.max


def _category(dtype: DataType) -> int:
    return _FLOAT if is_float(dtype) else _BOOL if dtype is DataType.DT_BOOL else _INTEGER


def join(a: DataType, b: DataType) -> DataType:
    """For two dtypes of equal standing."""
    if a is b or _category(a) != _category(b):
        return max(a, b, key=_category)
    if is_float(a):
        return working_dtype(a, b)
    name = np.promote_types(name_of(a), name_of(b)).name
    if is_float(BY_NAME[name]):
        raise OperandError._at(
            f"no integer type holds both {name_of(a)} and {name_of(b)}", "Use ft.cast on one."
        )
    return BY_NAME[name]


def promote(terms: Sequence[Term]) -> DataType:
    """As PyTorch: tiles with axes outrank those without, which outrank Python's numbers, and
    a lower rank counts only if it is of a higher kind."""
    tiles = [term for term in terms if isinstance(term, Tile)]
    stored = [tile.dtype for tile in tiles if not tile._is_number]
    has_unsigned = any(map(is_unsigned, stored))

    def rank(term: Term) -> int:
        if not isinstance(term, Tile) or term._is_weak:
            return 0
        return 2 if term.ndim or (has_unsigned and not term._is_number) else 1

    highest = max(_category(dtype_of(term)) for term in terms)
    leaders = [term for term in terms if _category(dtype_of(term)) == highest]
    top = max(map(rank, leaders))
    result = reduce(join, (own_dtype(term) for term in leaders if rank(term) == top))
    if result is DataType.DT_FP32:
        return _float_for(terms)
    has_wide_integer = any(not is_float(dtype) and width_of(dtype) >= 4 for dtype in stored)
    return DataType.DT_FP32 if is_half(result) and has_wide_integer else result


def promote_to_float(terms: Sequence[Term]) -> DataType:
    if any(is_float(dtype_of(term)) for term in terms):
        return promote(terms)
    return _float_for(terms)


def promote_to_compare(terms: Sequence[Term]) -> DataType:
    """Integers are compared in a type that holds both, so that neither wraps."""
    dtypes = [dtype_of(term) for term in terms]
    if any(map(is_float, dtypes)):
        return promote(terms)
    for term, other in zip(terms, reversed(dtypes), strict=True):
        if isinstance(term, int) and not isinstance(term, RunTimeInt) and fits(term, other):
            return other
    return reduce(join, dtypes)
