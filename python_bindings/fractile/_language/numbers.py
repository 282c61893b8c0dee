"""Holds run-time numbers to Python's meaning, where a tile's arithmetic has another.

An index, an ``ft.Scalar`` and what is computed from them alone stand for Python numbers. They are
computed as tiles without axes, so a result that Python would not give must stop the kernel.
"""

from collections.abc import Callable, Sequence
from typing import Any

from fractile._language.backend import backend
from fractile._language.elementwise import apply, apply_in, cast
from fractile._language.index import Index, bounds, require
from fractile._language.promotion import Term, dtype_of
from fractile._language.sizes import as_size
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, is_float, is_signed, name_of, width_of

_FP64, _BOOL = DataType.DT_FP64, DataType.DT_BOOL

# For each function that can leave an integer type, the same on floats.
_ESTIMATES: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "floordiv": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "shl": lambda a, b: a * 2.0**b,
    "neg": lambda a: -a,
    "abs": abs,
}


def _forbid(fault: Tile, message: str) -> None:
    """Stops the kernel if any element of ``fault`` is true."""
    if fault.ndim:
        fault = backend().reduce("add", cast(fault, DataType.DT_INT64), range(fault.ndim)) != 0
    require(as_size(cast(fault, DataType.DT_INT8), "a check") == 0, message, 0)


def _real(term: Term) -> Tile:
    """No longer a number, so that nothing which is done with it is checked in turn."""
    return cast(term, _FP64)


def may_be_negative(term: Term) -> bool:
    if isinstance(term, Index | int | float):
        return (bounds(term)[0] if isinstance(term, Index) else term) < 0
    return is_signed(dtype_of(term))


def require_not_negative(term: Term, message: str) -> None:
    if may_be_negative(term):
        with backend().checking():
            _forbid(apply("lt", [(term, dtype_of(term)), (0, dtype_of(term))], _BOOL), message)


def require_divisor(divisor: Term) -> None:
    if type(divisor) not in (int, float, bool) or divisor == 0:
        with backend().checking():
            _forbid(_real(divisor) == 0, "a number is divided by zero")


def require_real_power(base: Term, exponent: Term, result: Tile) -> None:
    with backend().checking():
        a, b, power = (abs(_real(term)) < float("inf") for term in (base, exponent, result))
        _forbid(a & b & ~power, "this power of a number is not real, or is too large")


def require_exact(function: str, terms: Sequence[Term], result: Tile) -> None:
    """A result that has wrapped is further from its estimate than rounding could take it."""
    if function not in _ESTIMATES or is_float(result.dtype) or result.dtype is _BOOL:
        return
    if function != "shl" and all(dtype_of(term) is _BOOL for term in terms):
        return
    with backend().checking():
        error = apply_in(_FP64, "sub", _ESTIMATES[function](*map(_real, terms)), _real(result))
        _forbid(
            abs(error) >= 2.0 ** (8 * width_of(result.dtype) - 1),
            f"this number does not fit {name_of(result.dtype)}; compute with a float, or use "
            "ft.cast for a tile that wraps",
        )
