"""The elementwise functions that are made of others. Those of reals give fp32 for integers."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

from fractile._language import arithmetic, index
from fractile._language.backend import with_rule
from fractile._language.elementwise import apply, apply_in, in_dtype
from fractile._language.index import Index
from fractile._language.primitives import erf, exp, log1p, sqrt
from fractile._language.promotion import (
    as_condition,
    as_term,
    as_terms,
    dtype_of,
    is_loose,
    promote,
    promote_to_float,
)
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, is_float, is_signed, working_dtype
from fractile._types.errors import OperandError

_F = TypeVar("_F", bound=Callable[..., Any])


def _widely(formula: Callable[[Tile], Tile], x: object) -> Tile:
    """A formula of several steps rounds to a half type only once."""
    term = as_term(x)
    dtype = promote_to_float([term])
    working = working_dtype(dtype)
    wide = (
        term
        if isinstance(term, Tile) and term.dtype is working
        else apply_in(working, "copy", term)
    )
    return in_dtype(formula(wide), dtype)


def _with_slope(slope: Callable[..., Any]) -> Callable[[_F], _F]:
    """For a function of one tile. ``slope`` takes the result and the arguments, widened."""

    def rule(args: Any, y: Tile, g: Tile) -> list[Any]:
        x, y, g = (in_dtype(own, working_dtype(y.dtype)) for own in (args[0], y, g))
        return [g * slope(y, x, *args[1:]), *[None] * len(args[1:])]

    return with_rule(rule)


def _silu_slope(y: Tile, x: Tile) -> Any:
    gate = sigmoid(x)
    return gate * (1 + x * (1 - gate))


def gelu_slope(x: Tile, approximate: bool | str) -> Any:
    if approximate in (False, "none"):
        return 0.5 + 0.5 * erf(x * math.sqrt(0.5)) + x * exp(x * x * -0.5) * (2 * math.pi) ** -0.5
    slope, square = 2 * math.sqrt(2 / math.pi), x * x
    gate = sigmoid(x * (slope + slope * 0.044715 * square))
    return gate + x * gate * (1 - gate) * (slope + 3 * slope * 0.044715 * square)


def _clip_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, ...]:
    """At a bound, all of the gradient is ``x``'s."""
    x, least, most = args
    low, high = -math.inf if least is None else least, math.inf if most is None else most
    is_above = maximum(x, low) > high
    return (
        where((x >= low) & (x <= high), g, 0),
        where((x < low) & (low < high), g, 0),
        where(is_above, g, 0),
    )


def flushing_exp(x: Tile) -> Tile:
    """An ``exp`` that may give 0 below -86.98, for results that no user sees."""
    return apply_in(promote_to_float([x]), "flushing_exp", x)


@_with_slope(lambda y, x: -0.5 * y * y * y)
def rsqrt(x: object) -> Tile:
    """``1 / sqrt(x)``."""
    return _widely(lambda x: apply_in(x.dtype, "div", 1, sqrt(x)), x)


@_with_slope(lambda y, x: y * (1 - y))
def sigmoid(x: object) -> Tile:
    """``1 / (1 + exp(-x))``."""
    return _widely(lambda x: 1 / (1 + exp(-x)), x)


@_with_slope(_silu_slope)
def silu(x: object) -> Tile:
    """``x * sigmoid(x)``."""
    return _widely(lambda x: x / (1 + exp(-x)), x)


@_with_slope(lambda y, x, approximate: gelu_slope(x, approximate))
def gelu(x: object, approximate: bool | str = False) -> Tile:
    """``x`` times the normal distribution function, or times the approximation of it by tanh."""
    if approximate not in (False, True, "none", "tanh"):
        raise OperandError._at(f"approximate is False or True, not {approximate!r}")
    if approximate in (False, "none"):
        return _widely(lambda x: 0.5 * x * (1 + erf(x * math.sqrt(0.5))), x)
    # (1 + tanh(u)) / 2 is sigmoid(2 u), which loses no digits below 0.
    slope = -2 * math.sqrt(2 / math.pi)
    return _widely(lambda x: x / (1 + exp(x * (slope + slope * 0.044715 * (x * x)))), x)


@with_rule(lambda args, y, g: [where(y <= 0, 0, g)])
def relu(x: object) -> Tile:
    """``maximum(x, 0)``."""
    return arithmetic.greatest(x, False)


def abs(x: object) -> Any:
    """The magnitude of an index, or of each element."""
    return x.__abs__() if isinstance(x, Index | int) else arithmetic.absolute(x)


def minimum(a: object, b: object) -> Any:
    """The smaller of two indices, or of each pair of elements. A NaN wins."""
    x, y = as_terms(a, b)
    if isinstance(x, Index | int) and isinstance(y, Index | int):
        return index.minimum(x, y)
    return arithmetic.least(x, y)


def maximum(a: object, b: object) -> Any:
    """The larger of two indices, or of each pair of elements. A NaN wins."""
    x, y = as_terms(a, b)
    if isinstance(x, Index | int) and isinstance(y, Index | int):
        return index.maximum(x, y)
    return arithmetic.greatest(x, y)


@with_rule(_clip_rule)
def clip(x: object, min: object = None, max: object = None) -> Any:
    """``x`` brought between the bounds, either of which may be None."""
    if min is None and max is None:
        return arithmetic.positive(x)
    raised = x if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


def where(condition: object, x: object, y: object) -> Tile:
    """``x`` where the condition is not 0, and ``y`` elsewhere."""
    terms = as_terms(x, y)
    test = as_condition(condition, "the condition of ft.where"), DataType.DT_BOOL
    dtype = promote(terms)
    # Two numbers meet the condition.
    if dtype is DataType.DT_FP64 and all(map(is_loose, terms)) and not is_loose(test[0]):
        dtype = DataType.DT_FP32
    return apply("select", [test, *((term, dtype) for term in terms)], dtype)


@_with_slope(lambda y, x, beta, threshold: where(x * beta > threshold, 1, sigmoid(x * beta)))
def softplus(x: object, beta: float = 1.0, threshold: float = 20.0) -> Tile:
    """``log(1 + exp(beta * x)) / beta``, or ``x`` where ``beta * x`` is past the threshold."""

    def formula(x: Tile) -> Tile:
        scaled = x if beta == 1 else x * beta
        smooth = log1p(exp(scaled))
        return where(scaled > threshold, x, smooth if beta == 1 else smooth / beta)

    return _widely(formula, x)


@with_rule(lambda *_: [None])
def sign(x: object) -> Tile:
    """-1, 0 or 1. A NaN stays."""
    own = arithmetic.positive(x)
    rest = arithmetic.absolute(own)
    return where(own > 0, 1, where(own < 0, -1, rest) if is_signed(own.dtype) else rest)


def isnan(x: object) -> Tile:
    """Whether each element is a NaN."""
    term = as_term(x)
    return arithmetic.not_equal(term, term)


def isinf(x: object) -> Tile:
    """Whether each element is infinite."""
    term = as_term(x)
    return arithmetic.equal(abs(term), math.inf) if is_float(dtype_of(term)) else isnan(term)


def isfinite(x: object) -> Tile:
    """Whether each element is neither infinite nor a NaN."""
    term = as_term(x)
    if is_float(dtype_of(term)):
        return arithmetic.less(abs(term), math.inf)
    return arithmetic.equal(term, term)
