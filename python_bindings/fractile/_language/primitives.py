"""The primitive functions of floats, each defined once.

A definition has the name of the function in ``tile.apply``, which is its name in ``ft`` too, and
its docstring. The body is its meaning on a float64 array, which the interpreter runs and rounds.
The decorator makes of that a function of tiles.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fractile._core import functions
from fractile._language.elementwise import apply_in
from fractile._language.promotion import as_term, dtype_of, promote_to_float
from fractile._language.tile import Tile
from fractile._types.dtypes import is_float
from fractile._types.storage import Array

_Meaning = Callable[[Array], Any]


class _Function(Protocol):
    def __call__(self, x: object) -> Tile: ...


MEANINGS: dict[str, _Meaning] = {}
# A type checker cannot read a computed list. Without one, it exports all that is defined here.
if not TYPE_CHECKING:
    __all__ = []


def _define(meaning: _Meaning, keeps_integers: bool) -> _Function:
    name = meaning.__name__
    assert name in functions(), f"runtime/abi/Functions.def has no row for {name}"
    MEANINGS[name] = meaning
    globals()["__all__"].append(name)

    def function(x: object) -> Tile:
        term = as_term(x, f"the operand of ft.{name}")
        if keeps_integers and not is_float(dtype_of(term)):
            return apply_in(dtype_of(term), "copy", term)
        return apply_in(promote_to_float([term]), name, term)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning.__doc__
    return function


def _real(meaning: _Meaning) -> _Function:
    """For a function that gives fp32 for integers."""
    return _define(meaning, keeps_integers=False)


def _rounding(meaning: _Meaning) -> _Function:
    """For a function that leaves integers as they are."""
    return _define(meaning, keeps_integers=True)


@_real
def exp(x: Array) -> Any:
    """e to the power ``x``."""
    return np.exp(x)


@_real
def log(x: Array) -> Any:
    """The natural logarithm."""
    return np.log(x)


@_real
def exp2(x: Array) -> Any:
    """2 to the power ``x``."""
    return np.exp2(x)


@_real
def expm1(x: Array) -> Any:
    """``exp(x) - 1``, with all its digits near 0."""
    return np.expm1(x)


@_real
def log2(x: Array) -> Any:
    """The logarithm to the base 2."""
    return np.log2(x)


@_real
def log1p(x: Array) -> Any:
    """``log(1 + x)``, with all its digits near 0."""
    return np.log1p(x)


@_real
def sqrt(x: Array) -> Any:
    """The square root."""
    return np.sqrt(x)


@_real
def sin(x: Array) -> Any:
    """The sine of radians."""
    return np.sin(x)


@_real
def cos(x: Array) -> Any:
    """The cosine of radians."""
    return np.cos(x)


@_real
def tanh(x: Array) -> Any:
    """The hyperbolic tangent."""
    return np.tanh(x)


@_real
def erf(x: Array) -> Any:
    """The error function."""
    return np.vectorize(math.erf, otypes=[np.float64])(x)


@_rounding
def round(x: Array) -> Any:
    """The nearest whole number, with ties to even."""
    return np.rint(x)


@_rounding
def floor(x: Array) -> Any:
    """The whole number below."""
    return np.floor(x)


@_rounding
def ceil(x: Array) -> Any:
    """The whole number above."""
    return np.ceil(x)


@_rounding
def trunc(x: Array) -> Any:
    """The whole number towards 0."""
    return np.trunc(x)
