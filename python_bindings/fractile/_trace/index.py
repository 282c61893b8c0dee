"""Run-time integers, kept as linear forms so that ``(i*v + v) - i*v`` is the plain ``v``."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from fractile._errors import CompileError, OperandError
from fractile._trace.builder import Value, active_trace, current_trace
from fractile._values import register_contents

_LIMIT = 2**61


class Atom(NamedTuple):
    """An index that is no sum of others, with its least and greatest value."""

    value: Value
    low: int
    high: int


def refuse_control_flow(what: str) -> NoReturn:
    error = CompileError._at(
        f"{what} is only known at run time, so Python cannot branch on it or use it as a number",
        "Python's `if`, `while`, `range`, `min` and `max` act at compile time. Use ft.loop, "
        "ft.minimum and ft.maximum; slices clamp at the edge by themselves.",
    )
    if trace := active_trace.get():
        trace.refusal = trace.refusal or error
    raise error


class RunTime:
    """What Python must not look into while tracing."""

    _what = "this value"
    # Makes NumPy's scalars defer to our reflected operators.
    __array_ufunc__ = None

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        refuse_control_flow(self._what)

    __bool__ = __int__ = __index__ = __float__ = __array__ = _refuse


def _operator(function: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def method(self: "Index", other: object) -> Any:
        if isinstance(other, numbers.Real) and not isinstance(other, numbers.Integral):
            raise OperandError._at(f"an index combines with integers, not with {other!r}")
        if not isinstance(other, Index | numbers.Integral):
            return NotImplemented
        operand = other if isinstance(other, Index) else int(other)
        return function(operand, self) if reflected else function(self, operand)

    return method


def _comparison(predicate: str) -> Any:
    return _operator(lambda a, b: compare(predicate, a, b))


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

    def __truediv__(self, other: object) -> NoReturn:
        raise OperandError._at("`/` does not give an index", "Use `//`.")

    def __hash__(self) -> NoReturn:
        self._refuse()

    __rtruediv__ = __truediv__
    __add__ = __radd__ = _operator(lambda a, b: _add(a, b))
    __sub__ = _operator(lambda a, b: _add(a, -b))
    __rsub__ = _operator(lambda a, b: _add(-a, b))
    __mul__ = __rmul__ = _operator(lambda a, b: _multiply(a, b))
    __floordiv__ = _operator(lambda a, b: _divide(a, b))
    __rfloordiv__ = _operator(lambda a, b: _divide(a, b), reflected=True)
    __mod__ = _operator(lambda a, b: a - a // b * b)
    __rmod__ = _operator(lambda a, b: a - a // b * b, reflected=True)
    __divmod__ = _operator(lambda a, b: (a // b, a % b))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("slt", "sle", "sgt", "sge"))
    __eq__ = _comparison("eq")
    __ne__ = _comparison("ne")


Size = int | Index


class Condition(RunTime):
    """A comparison of run-time indices."""

    _what = "this condition"

    def __init__(self, value: Value) -> None:
        self._value = value

    def __repr__(self) -> str:
        return "<run-time condition>"

    def __hash__(self) -> NoReturn:
        self._refuse()

    def __eq__(self, other: object) -> NoReturn:
        self._refuse()


register_contents(
    Index, lambda i: ([(atom.value.name, k) for atom, k in i._terms.items()], i._constant)
)
register_contents(Condition, lambda condition: condition._value.name)


def as_size(value: object, what: str) -> Size:
    if isinstance(value, Index):
        return value
    if not isinstance(value, numbers.Integral):
        raise OperandError._at(f"{what} must be an integer, not {value!r}")
    return int(value)


def bounds(size: Size) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    low = high = size._constant
    for atom, factor in size._terms.items():
        low += min(atom.low * factor, atom.high * factor)
        high += max(atom.low * factor, atom.high * factor)
    return low, high


def folded(size: Size) -> Size:
    """A plain number if the index can have only one value."""
    low, high = bounds(size)
    if low != high:
        return size
    if isinstance(size, Index):
        _check_scope(size)
    return low


def _check_scope(index: Index) -> None:
    trace = current_trace("an index")
    for atom in index._terms:
        trace.use(atom.value)


def emit(size: Size) -> str:
    """The name of an SSA value that holds ``size``."""
    trace = current_trace("an index")

    def number(n: int) -> str:
        if abs(n) > _LIMIT:
            raise OperandError._at(f"{n} is too large for an index; indices stay within 2**61")
        return trace.share(f"arith.constant {n} : index").name

    if isinstance(size, int):
        return number(size)
    parts = []
    for atom, factor in size._terms.items():
        name = trace.use(atom.value)
        if factor != 1:
            name = trace.share(f"arith.muli {name}, {number(factor)} : index").name
        parts.append(name)
    total, *rest = parts + ([number(size._constant)] if size._constant else [])
    for part in rest:
        total = trace.share(f"arith.addi {total}, {part} : index").name
    return total


def _atom(op: str, a: Size, b: Size, low: int, high: int) -> Index:
    value = current_trace("an index").share(f"arith.{op} {emit(a)}, {emit(b)} : index")
    return Index({Atom(value, low, high): 1})


def _add(a: Index, b: Size) -> Size:
    if isinstance(b, int):
        return Index(a._terms, a._constant + b)
    terms = {atom: a._terms.get(atom, 0) + b._terms.get(atom, 0) for atom in a._terms | b._terms}
    terms = {atom: factor for atom, factor in terms.items() if factor}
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
    low, high = bounds(a - b)
    if low >= 0 or high <= 0:
        return a if pick(low + high, 0) == low + high else b
    return _atom(op, a, b, *map(pick, bounds(a), bounds(b)))


def minimum(a: Size, b: Size) -> Size:
    """The smaller of two indices."""
    return _extreme("minsi", min, *(as_size(x, "an operand of ft.minimum") for x in (a, b)))


def maximum(a: Size, b: Size) -> Size:
    """The larger of two indices."""
    return _extreme("maxsi", max, *(as_size(x, "an operand of ft.maximum") for x in (a, b)))


def compare(predicate: str, a: Size, b: Size) -> Condition:
    op = f"arith.cmpi {predicate}, {emit(a)}, {emit(b)} : index"
    return Condition(current_trace("an index").share(op))


def require(condition: Condition, message: str, shown: Size) -> None:
    """Stops the kernel at run time, with ``shown`` for ``{0}``, unless the condition holds."""
    trace = current_trace("an index")
    trace.emit(f'tile.check index {trace.use(condition._value)}, "{message}"({emit(shown)})')


def range_length(start: Size, stop: Size, step: Size) -> Size:
    """``len(range(start, stop, step))``."""
    low, high = bounds(step)
    if low > 0 or high < 0:
        span, pace = (stop - start, step) if low > 0 else (start - stop, -step)
        return (maximum(span, 0) + pace - 1) // pace
    return maximum(-((start - stop) // step), 0)
