"""What Python's operators do to tiles."""

from collections.abc import Callable, Sequence

import numpy as np

from fractile._dtypes import DataType, is_float, name_of
from fractile._errors import OperandError
from fractile._halves import from_storage, to_storage
from fractile._interpret.integers import RunTimeInt
from fractile._language.elementwise import apply, apply_in, cast
from fractile._language.promotion import (
    Term,
    as_term,
    dtype_of,
    is_number,
    promote,
    promote_to_compare,
    promote_to_float,
)
from fractile._language.sizes import as_size, is_size
from fractile._language.tile import Tile
from fractile._trace.index import require

_BOOL = DataType.DT_BOOL
Binary = Callable[[object, object], Tile]


def _loses_digits(term: Term, dtype: DataType) -> bool:
    """Whether a number, or a tile without axes, may change on becoming a half float."""
    if type(term) in (int, float):
        number = np.array(term, np.float64)
        return bool(from_storage(to_storage(number, dtype), dtype) != number)
    return not isinstance(term, Tile) or (term.ndim == 0 and term.dtype is not dtype)


def _calculate(dtype: DataType, function: str, terms: Sequence[Term]) -> Tile:
    """As in PyTorch, a number keeps fp32's range and precision beside a half float."""
    is_half = is_float(dtype) and dtype is not DataType.DT_FP32
    if is_half and any(_loses_digits(term, dtype) for term in terms):
        return cast(apply_in(DataType.DT_FP32, function, *terms), dtype)
    return apply_in(dtype, function, *terms)


def _numeric(function: str, on_bools: str | None = None) -> Binary:
    def operator(a: object, b: object) -> Tile:
        terms = as_term(a), as_term(b)
        dtype = promote(terms)
        if dtype is _BOOL and on_bools:
            return apply_in(dtype, on_bools, *terms)
        if function in ("floordiv", "mod") and all(is_number(t) and is_size(t) for t in terms):
            divisor = as_size(terms[1], "a divisor", saturate=True)
            require(divisor != 0, "an index is divided by zero", 0)
        return _calculate(DataType.DT_INT8 if dtype is _BOOL else dtype, function, terms)

    return operator


def _bitwise(operator: Binary, symbol: str) -> Binary:
    def checked(a: object, b: object) -> Tile:
        for dtype in (dtype_of(as_term(a)), dtype_of(as_term(b))):
            if is_float(dtype):
                raise OperandError._at(
                    f"`{symbol}` takes integers or booleans, not {name_of(dtype)}",
                    "Put comparisons in parentheses, or use ft.bitcast.",
                )
        return operator(a, b)

    return checked


def _comparison(function: str) -> Binary:
    def operator(a: object, b: object) -> Tile:
        terms = as_term(a), as_term(b)
        dtype = promote_to_compare(terms)
        return apply(function, [(term, dtype) for term in terms], _BOOL)

    return operator


add = _numeric("add", on_bools="or")
multiply = _numeric("mul", on_bools="and")
floor_divide = _numeric("floordiv")
remainder = _numeric("mod")
least = _numeric("min", on_bools="and")
greatest = _numeric("max", on_bools="or")
bitwise_and = _bitwise(_numeric("and", on_bools="and"), "&")
bitwise_or = _bitwise(_numeric("or", on_bools="or"), "|")
bitwise_xor = _bitwise(_numeric("xor", on_bools="xor"), "^")
shift_left = _bitwise(_numeric("shl"), "<<")
shift_right = _bitwise(_numeric("shr"), ">>")
less, less_equal, equal, not_equal = map(_comparison, ("lt", "le", "eq", "ne"))


def _refuse_bools(*values: object) -> None:
    if all(dtype_of(as_term(value)) is _BOOL for value in values):
        raise OperandError._at("`-` does not take booleans", "Use `^` or `~`, or ft.cast.")


def subtract(a: object, b: object) -> Tile:
    _refuse_bools(a, b)
    return _numeric("sub")(a, b)


def divide(a: object, b: object) -> Tile:
    terms = as_term(a), as_term(b)
    return _calculate(promote_to_float(terms), "div", terms)


def power(a: object, b: object) -> Tile:
    base, exponent = as_term(a), as_term(b)
    dtype = promote([base, exponent])
    if isinstance(exponent, int | float) and not isinstance(exponent, RunTimeInt):
        if exponent < 0 and not is_float(dtype):
            raise OperandError._at(
                "an integer has no negative powers", "Use ft.cast to make it a float first."
            )
        # The powers that NumPy and PyTorch spell out too.
        if exponent in (2, 3) and dtype is not _BOOL:
            square = apply_in(dtype, "mul", base, base)
            return square if exponent == 2 else apply_in(dtype, "mul", square, base)
        if exponent == 0.5:
            return apply_in(dtype, "sqrt", base)
        if exponent in (-0.5, -1, -2):
            return apply_in(dtype, "div", 1, base if exponent == -1 else power(base, -exponent))
    return _numeric("pow")(base, exponent)


def negative(x: object) -> Tile:
    _refuse_bools(x)
    term = as_term(x)
    return apply_in(dtype_of(term), "neg", term)


def positive(x: object) -> Tile:
    term = as_term(x)
    return apply_in(dtype_of(term), "copy", term)


def absolute(x: object) -> Tile:
    term = as_term(x)
    return apply_in(dtype_of(term), "copy" if dtype_of(term) is _BOOL else "abs", term)


def invert(x: object) -> Tile:
    term = as_term(x)
    if dtype_of(term) is _BOOL:
        return bitwise_xor(term, True)
    name = name_of(dtype_of(term))
    all_ones = 2 ** int(name.removeprefix("uint")) - 1 if name.startswith("u") else -1
    return _bitwise(_numeric("xor"), "~")(term, all_ones)
