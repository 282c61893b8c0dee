"""What Python's operators do to tiles."""

from collections.abc import Callable, Sequence

import numpy as np

from fractile._language import numbers
from fractile._language.elementwise import apply, apply_in, cast
from fractile._language.index import Condition, Index, bounds, require
from fractile._language.integers import RunTimeBool, RunTimeInt
from fractile._language.promotion import (
    Term,
    as_condition,
    as_term,
    as_terms,
    dtype_of,
    is_inverted,
    is_number,
    own_dtype,
    promote,
    promote_to_compare,
    promote_to_float,
    refuse_inverted_bool,
)
from fractile._language.sizes import as_size, is_size
from fractile._language.tile import Tile
from fractile._types.dtypes import DataType, is_float, is_half, is_unsigned, name_of
from fractile._types.errors import OperandError
from fractile._types.halves import from_storage, to_storage

_BOOL = DataType.DT_BOOL
Binary = Callable[[object, object], Tile]


def _loses_digits(term: Term, dtype: DataType) -> bool:
    """Whether a number, or a tile without axes, may change on becoming a half float."""
    if type(term) in (int, float):
        number = np.array(term, np.float64)
        return bool(from_storage(to_storage(number, dtype), dtype) != number)
    return not isinstance(term, Tile) or (
        term.dtype is not dtype and (term.ndim == 0 or term._is_weak)
    )


def _calculate(dtype: DataType, function: str, terms: Sequence[Term]) -> Tile:
    """As in PyTorch, a number keeps fp32's range and precision beside a half float."""
    if is_half(dtype) and any(_loses_digits(term, dtype) for term in terms):
        return cast(apply_in(DataType.DT_FP32, function, *terms), dtype)
    return apply_in(dtype, function, *terms)


def _are_numbers(terms: Sequence[Term]) -> bool:
    return all(map(is_number, terms))


def _numeric(function: str, on_bools: str | None = None) -> Binary:
    def operator(a: object, b: object) -> Tile:
        terms = as_terms(a, b)
        dtype, are_numbers = promote(terms), _are_numbers(terms)
        # Python adds its booleans up, where NumPy takes their "or".
        if dtype is _BOOL and on_bools and not (are_numbers and function == "add"):
            return apply_in(dtype, on_bools, *terms)
        if are_numbers and function in ("floordiv", "mod"):
            _require_divisor(*terms)
        if are_numbers and function in ("shl", "shr"):
            numbers.require_not_negative(terms[1], "a number is shifted by a negative count")
        if dtype is _BOOL:
            dtype = DataType.DT_INT64 if are_numbers else DataType.DT_INT8
        result = _calculate(dtype, function, terms)
        if are_numbers:
            numbers.require_exact(function, terms, result)
        return result

    return operator


def _require_divisor(dividend: Term, divisor: Term) -> None:
    if is_size(dividend) and is_size(divisor):
        require(as_size(divisor, "a divisor", saturate=True) != 0, "an index is divided by zero", 0)
    else:
        numbers.require_divisor(divisor)


def _is_boolean(value: object) -> bool:
    is_tile = isinstance(value, Tile | np.ndarray) and value.dtype == _BOOL
    return is_tile or isinstance(value, bool | np.bool_ | Condition | RunTimeBool)


def _bitwise(operator: Binary, symbol: str) -> Binary:
    def checked(a: object, b: object) -> Tile:
        a, b = as_terms(a, b)
        for dtype in (own_dtype(a), own_dtype(b)):
            if is_float(dtype):
                raise OperandError._at(
                    f"`{symbol}` takes integers or booleans, not {name_of(dtype)}",
                    "Put comparisons in parentheses, or use ft.bitcast.",
                )
        return operator(a, b)

    return checked


def _logical(function: str, symbol: str) -> Binary:
    on_integers = _bitwise(_numeric(function), symbol)

    def operator(a: object, b: object) -> Tile:
        if not (_is_boolean(a) and _is_boolean(b)):
            for own, other in ((a, b), (b, a)):
                if _is_boolean(own):
                    refuse_inverted_bool(as_term(other), (-1, -2))
            return on_integers(a, b)
        result = apply_in(_BOOL, function, as_condition(a), as_condition(b))
        result._is_inverted = result._is_number and (is_inverted(a) or is_inverted(b))
        return result

    return operator


def _comparison(function: str) -> Binary:
    def operator(a: object, b: object) -> Tile:
        terms = as_terms(a, b)
        dtype = promote_to_compare(terms)
        return apply(function, [(term, dtype) for term in terms], _BOOL)

    return operator


add = _numeric("add", on_bools="or")
multiply = _numeric("mul", on_bools="and")
floor_divide = _numeric("floordiv")
remainder = _numeric("mod")
least = _numeric("min", on_bools="and")
greatest = _numeric("max", on_bools="or")
bitwise_and = _logical("and", "&")
bitwise_or = _logical("or", "|")
bitwise_xor = _logical("xor", "^")
shift_left = _bitwise(_numeric("shl"), "<<")
shift_right = _bitwise(_numeric("shr"), ">>")
less, less_equal, equal, not_equal = map(_comparison, ("lt", "le", "eq", "ne"))


def _refuse_bools(*terms: Term) -> None:
    if all(dtype_of(term) is _BOOL for term in terms) and not _are_numbers(terms):
        raise OperandError._at("`-` does not take booleans", "Use `^` or `~`, or ft.cast.")


def subtract(a: object, b: object) -> Tile:
    terms = as_terms(a, b)
    _refuse_bools(*terms)
    return _numeric("sub")(*terms)


def divide(a: object, b: object) -> Tile:
    terms = as_terms(a, b)
    if _are_numbers(terms):
        numbers.require_divisor(terms[1])
    return _calculate(promote_to_float(terms), "div", terms)


def _power(base: Term, exponent: Term) -> Tile:
    dtype = promote([base, exponent])
    if isinstance(exponent, int | float) and not isinstance(exponent, RunTimeInt):
        # The powers that NumPy and PyTorch spell out too.
        if exponent in (2, 3) and dtype is not _BOOL:
            square = apply_in(dtype, "mul", base, base)
            result = square if exponent == 2 else apply_in(dtype, "mul", square, base)
            if is_number(base):
                numbers.require_exact("pow", [base, exponent], result)
            return result
        if exponent == 0.5:
            return apply_in(dtype, "sqrt", base)
        if exponent in (-0.5, -1, -2):
            return apply_in(dtype, "div", 1, base if exponent == -1 else _power(base, -exponent))
    return _numeric("pow")(base, exponent)


def power(a: object, b: object) -> Tile:
    base, exponent = as_terms(a, b)
    if not is_float(promote([base, exponent])) and numbers.may_be_negative(exponent):
        if is_number(base) and isinstance(exponent, Index | int) and bounds(exponent)[1] <= 0:
            base = apply_in(DataType.DT_FP64, "copy", base)
        elif type(exponent) is int:
            raise OperandError._at(
                "an integer has no negative powers", "Use ft.cast to make it a float first."
            )
        else:
            message = "an integer has no negative powers; make the base a float, as in 2.0 ** n"
            numbers.require_not_negative(exponent, message)
    result = _power(base, exponent)
    if _are_numbers([base, exponent]) and is_float(result.dtype):
        numbers.require_real_power(base, exponent, result)
    return result


def _unary(function: str, x: object) -> Tile:
    """A number that is a boolean counts as an integer, as in Python."""
    term = as_term(x)
    dtype = DataType.DT_INT64 if dtype_of(term) is _BOOL and is_number(term) else promote([term])
    result = apply_in(dtype, "copy" if dtype is _BOOL else function, term)
    if is_number(term):
        numbers.require_exact(function, [term], result)
    return result


def negative(x: object) -> Tile:
    _refuse_bools(as_term(x))
    return _unary("neg", x)


def positive(x: object) -> Tile:
    return _unary("copy", x)


def absolute(x: object) -> Tile:
    return _unary("abs", x)


def invert(x: object) -> Tile:
    if _is_boolean(x):
        result = bitwise_xor(x, True)
        result._is_inverted = result._is_number
        return result
    term = as_term(x)
    dtype = dtype_of(term)
    name = name_of(dtype)
    if is_unsigned(dtype) and is_number(term):
        raise OperandError._at(
            f"`~` makes a number negative, which {name} cannot be", "Use ft.cast on it first."
        )
    all_ones = np.iinfo(name).max if is_unsigned(dtype) else -1
    return _bitwise(_numeric("xor"), "~")(term, all_ones)
