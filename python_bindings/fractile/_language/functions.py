"""The elementwise functions that are made of others. Those of reals give fp32 for integers."""

import math
from collections.abc import Callable
from typing import Any

from fractile._language import arithmetic, index
from fractile._language.elementwise import apply, apply_in, in_dtype
from fractile._language.index import Index
from fractile._language.primitives import erf, exp, sqrt
from fractile._language.promotion import as_condition, as_term, promote, promote_to_float
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType
from fractile._types.errors import OperandError

_FP32 = DataType.DT_FP32


def _in_fp32(formula: Callable[[Tile], Tile], x: object) -> Tile:
    """A formula of several steps rounds to a half type only once."""
    term = as_term(x)
    wide = term if isinstance(term, Tile) and term.dtype is _FP32 else apply_in(_FP32, "copy", term)
    return in_dtype(formula(wide), promote_to_float([term]))


def flushing_exp(x: Tile) -> Tile:
    """An ``exp`` that may give 0 below -86.98, for results that no user sees."""
    return apply_in(promote_to_float([x]), "flushing_exp", x)


def rsqrt(x: object) -> Tile:
    """``1 / sqrt(x)``."""
    return _in_fp32(lambda x: apply_in(_FP32, "div", 1, sqrt(x)), x)


def sigmoid(x: object) -> Tile:
    """``1 / (1 + exp(-x))``."""
    return _in_fp32(lambda x: 1 / (1 + exp(-x)), x)


def silu(x: object) -> Tile:
    """``x * sigmoid(x)``."""
    return _in_fp32(lambda x: x / (1 + exp(-x)), x)


def gelu(x: object, approximate: bool | str = False) -> Tile:
    """``x`` times the normal distribution function, or times the approximation of it by tanh."""
    if approximate not in (False, True, "none", "tanh"):
        raise OperandError._at(f"approximate is False or True, not {approximate!r}")
    if approximate in (False, "none"):
        return _in_fp32(lambda x: 0.5 * x * (1 + erf(x * math.sqrt(0.5))), x)
    # (1 + tanh(u)) / 2 is sigmoid(2 u), which loses no digits below 0.
    slope = -2 * math.sqrt(2 / math.pi)
    return _in_fp32(lambda x: x / (1 + exp(x * (slope + slope * 0.044715 * (x * x)))), x)


def relu(x: object) -> Tile:
    """``maximum(x, 0)``."""
    return arithmetic.greatest(x, False)


def abs(x: object) -> Any:
    """The magnitude of an index, or of each element."""
    return x.__abs__() if isinstance(x, Index | int) else arithmetic.absolute(x)


def minimum(a: object, b: object) -> Any:
    """The smaller of two indices, or of each pair of elements. A NaN wins."""
    x, y = as_term(a), as_term(b)
    if isinstance(x, Index | int) and isinstance(y, Index | int):
        return index.minimum(x, y)
    return arithmetic.least(x, y)


def maximum(a: object, b: object) -> Any:
    """The larger of two indices, or of each pair of elements. A NaN wins."""
    x, y = as_term(a), as_term(b)
    if isinstance(x, Index | int) and isinstance(y, Index | int):
        return index.maximum(x, y)
    return arithmetic.greatest(x, y)


def clip(x: object, min: object = None, max: object = None) -> Any:
    """``x`` brought between the bounds, either of which may be None."""
    if min is None and max is None:
        return arithmetic.positive(x)
    raised = x if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


def where(condition: object, x: object, y: object) -> Tile:
    """``x`` where the condition is not 0, and ``y`` elsewhere."""
    terms = as_term(x), as_term(y)
    dtype = promote(terms)
    test = as_condition(condition, "the condition of ft.where"), DataType.DT_BOOL
    return apply("select", [test, *((term, dtype) for term in terms)], dtype)
