"""Traced run-time integers: linear forms, so that ``(i*v + v) - i*v`` is the plain ``v``."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from fractile._language.backend import Symbols, active_backend, backend
from fractile._language.operators import Arithmetic
from fractile._types.errors import CompileError, ExecutionError, OperandError, SizeError


class Atom(NamedTuple):
    """An index that is no sum of others, with its least and greatest value."""

    # The back end's own.
    value: Any
    low: int
    high: int


def _symbols(what: str) -> Symbols:
    return backend(what).symbols(what)


def refuse_control_flow(what: str, hint: str = "") -> NoReturn:
    error = CompileError._at(
        f"{what} is only known at run time, so Python cannot branch on it or use it as a number",
        "Python's `if`, `while`, `range`, `min` and `max` act at compile time. Use ft.when, "
        "ft.where, ft.loop, ft.minimum and ft.maximum; slices clamp at the edge by themselves."
        + hint,
    )
    if (active := active_backend.get()) is not None:
        active.note_refusal(error)
    raise error


class RunTime(Arithmetic):
    """What Python must not look into. Beside a tile or a real number, it acts as a tile."""

    _what = "this value"

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        refuse_control_flow(self._what)

    __bool__ = __int__ = __index__ = __float__ = __array__ = __hash__ = _refuse


def _operator(name: str, function: Callable[[Any, Any], Any]) -> Any:
    def method(self: "Index", other: object) -> Any:
        if type(other) is int or type(other) is Index:
            return function(self, other)
        if isinstance(other, Condition) and not other._is_inverted:
            other = other.as_index()
        if not isinstance(other, Index | numbers.Integral):
            return getattr(Arithmetic, f"__{name}__")(self, other)
        return function(self, other if isinstance(other, Index) else int(other))

    return method


def _comparison(name: str, predicate: str) -> Any:
    return _operator(name, lambda a, b: compare(predicate, a, b))


class Index(RunTime):
    """An integer known only at run time: a constant plus multiples of atoms."""

    _what = "this index"

    def __init__(self, terms: dict[Atom, int], constant: int = 0) -> None:
        self._terms = terms
        self._constant = constant

    def __repr__(self) -> str:
        return "<run-time index from {} to {}>".format(*bounds(self))

    def __neg__(self) -> "Size":
        return _scale(self, -1)

    def __pos__(self) -> "Size":
        return self

    def __abs__(self) -> "Size":
        return maximum(self, -self)

    __add__ = _operator("add", lambda a, b: _add(a, b))
    __radd__ = _operator("radd", lambda a, b: _add(a, b))
    __sub__ = _operator("sub", lambda a, b: _add(a, -b))
    __rsub__ = _operator("rsub", lambda a, b: _add(-a, b))
    __mul__ = _operator("mul", lambda a, b: _multiply(a, b))
    __rmul__ = _operator("rmul", lambda a, b: _multiply(a, b))
    __floordiv__ = _operator("floordiv", lambda a, b: _divide(a, b))
    __rfloordiv__ = _operator("rfloordiv", lambda a, b: _divide(b, a))
    __mod__ = _operator("mod", lambda a, b: a - a // b * b)
    __rmod__ = _operator("rmod", lambda a, b: b - b // a * a)
    __lt__, __le__ = _comparison("lt", "slt"), _comparison("le", "sle")
    __gt__, __ge__ = _comparison("gt", "sgt"), _comparison("ge", "sge")
    __eq__, __ne__ = _comparison("eq", "eq"), _comparison("ne", "ne")
    __hash__ = RunTime._refuse


Size = int | Index


def _logical(name: str) -> Any:
    def method(self: "Condition", other: object) -> Any:
        symbols = _symbols("a condition")
        if isinstance(other, bool):
            other = Condition(symbols.truth(other))
        if not isinstance(other, Condition):
            return getattr(Arithmetic, f"__{name}__")(self, other)
        value = symbols.logical(name, self._value, other._value)
        return Condition(value, self._is_inverted or other._is_inverted)

    return method


def _counting(name: str) -> Any:
    """Python's booleans add and multiply as integers, though not beside NumPy's."""

    def method(self: "Condition", *others: object) -> Any:
        are_integers = all(isinstance(x, Index | Condition | numbers.Integral) for x in others)
        if self._is_inverted or not are_integers:
            return getattr(Arithmetic, f"__{name}__")(self, *others)
        return getattr(self.as_index(), f"__{name}__")(*others)

    return method


class Condition(RunTime):
    """A comparison of run-time indices."""

    _what = "this condition"

    def __init__(self, value: Any, is_inverted: bool = False) -> None:
        self._value, self._is_inverted = value, is_inverted

    def __repr__(self) -> str:
        return "<run-time condition>"

    def as_index(self) -> Index:
        return Index({Atom(_symbols("a condition").as_index(self._value), 0, 1): 1})

    def __invert__(self) -> Any:
        return Condition((self ^ True)._value, is_inverted=True)

    __and__ = __rand__ = _logical("and")
    __or__ = __ror__ = _logical("or")
    __xor__ = __rxor__ = _logical("xor")
    __add__, __radd__, __sub__, __rsub__ = map(_counting, ("add", "radd", "sub", "rsub"))
    __mul__, __rmul__, __neg__ = map(_counting, ("mul", "rmul", "neg"))


def bounds(size: Size) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    low = high = size._constant
    for (_, least, most), factor in size._terms.items():
        low += (least if factor > 0 else most) * factor
        high += (most if factor > 0 else least) * factor
    return low, high


def folded(size: Size) -> Size:
    """A plain number if the index can have only one value."""
    low, high = bounds(size)
    if low != high:
        return size
    if isinstance(size, Index):
        _symbols("an index").require_in_scope(size)
    return low


def _atom(op: str, a: Size, b: Size, low: int, high: int) -> Index:
    return Index({Atom(_symbols("an index").calculate(op, a, b), low, high): 1})


def _add(a: Index, b: Size) -> Size:
    if isinstance(b, int):
        return Index(a._terms, a._constant + b)
    terms = dict(a._terms)
    for atom, factor in b._terms.items():
        terms[atom] = terms.get(atom, 0) + factor
        if not terms[atom]:
            del terms[atom]
    constant = a._constant + b._constant
    return Index(terms, constant) if terms else constant


def _scale(a: Index, factor: int) -> Size:
    terms = {atom: own * factor for atom, own in a._terms.items()}
    return Index(terms, a._constant * factor) if factor else 0


def _multiply(a: Index, b: Size) -> Size:
    if isinstance(b, int):
        return _scale(a, b)
    corners = [x * y for x in bounds(a) for y in bounds(b)]
    return _atom("muli", a, b, min(corners), max(corners))


def _divide(a: Size, b: Size) -> Size:
    if isinstance(b, int):
        if b == 0:
            raise OperandError._at("an index is divided by zero")
        if isinstance(a, Index) and all(factor % b == 0 for factor in a._terms.values()):
            return Index({atom: k // b for atom, k in a._terms.items()}, a._constant // b)
    low, high = bounds(b)
    divisors = [d for d in (low, high, -1, 1) if d and low <= d <= high] or [1]
    corners = [x // d for x in bounds(a) for d in divisors]
    return _atom("floordivsi", a, b, min(corners), max(corners))


def _extreme(op: str, pick: Callable[[int, int], int], a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        # Adding 0 * (a + b) makes the result a `RunTimeInt` if either operand is one.
        return pick(a, b) + 0 * (a + b)
    low, high = bounds(a - b)
    if low >= 0 or high <= 0:
        return a if pick(low + high, 0) == low + high else b
    return _atom(op, a, b, *map(pick, bounds(a), bounds(b)))


def minimum(a: Size, b: Size) -> Size:
    return _extreme("minsi", min, a, b)


def maximum(a: Size, b: Size) -> Size:
    return _extreme("maxsi", max, a, b)


def compare(predicate: str, a: Size, b: Size) -> Condition:
    return Condition(_symbols("an index").compare(predicate, a, b))


def require(condition: Any, message: str, *shown: Size, fault: str = "index") -> None:
    """Stops the kernel at run time, with ``shown`` in the message, unless the condition holds."""
    if not isinstance(condition, Condition):
        if not condition:
            raise (SizeError if fault == "shape" else ExecutionError)._at(message.format(*shown))
        return
    _symbols("an index").check(condition._value, message, shown, fault)


def require_equal(a: Size, b: Size, message: str) -> None:
    """Stops the kernel, with the sizes for ``{0}`` and ``{1}``, unless they are equal."""
    if bounds(a - b) != (0, 0):
        require(a == b, message, a, b, fault="shape")


def range_length(start: Size, stop: Size, step: Size) -> Size:
    """``len(range(start, stop, step))``."""
    low, high = bounds(step)
    if low > 0 or high < 0:
        span, pace = (stop - start, step) if low > 0 else (start - stop, -step)
        return (maximum(span, 0) + pace - 1) // pace
    return maximum(-((start - stop) // step), 0)
