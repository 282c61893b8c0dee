"""Run-time integers while interpreting: they have values, but follow the rules of an index."""

from collections.abc import Callable
from typing import Any

from fractile._language.operators import Arithmetic
from fractile._types.errors import ExecutionError


def _keeping(name: str) -> Callable[..., Any]:
    def method(*operands: object) -> Any:
        if any(getattr(operand, "_is_inverted", False) for operand in operands):
            return getattr(Arithmetic, f"__{name}__")(*operands)
        try:
            result = getattr(int, f"__{name}__")(*operands)
        except (ArithmeticError, ValueError) as error:
            is_zero = isinstance(error, ZeroDivisionError)
            raise ExecutionError._at(
                "an index is divided by zero" if is_zero else str(error)
            ) from None
        kind = {int: RunTimeInt, bool: RunTimeBool}.get(type(result))
        return kind(result) if kind else result

    return method


def _both(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _keeping(name), _keeping(f"r{name}")


def _logical(name: str) -> Callable[..., Any]:
    def method(self: "RunTimeBool", other: object) -> Any:
        if not isinstance(other, bool | RunTimeBool):
            return getattr(Arithmetic, f"__{name}__")(self, other)
        result = RunTimeBool(getattr(int, f"__{name}__")(self, other))
        result._is_inverted = self._is_inverted or getattr(other, "_is_inverted", False)
        return result

    return method


class RunTimeInt(int):
    """An ``int`` that does not count from the end if negative, nor broadcast if 1."""

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("sub")
    __mul__, __rmul__ = _both("mul")
    __truediv__, __rtruediv__ = _both("truediv")
    __floordiv__, __rfloordiv__ = _both("floordiv")
    __mod__, __rmod__ = _both("mod")
    __pow__, __rpow__ = _both("pow")
    __lshift__, __rlshift__ = _both("lshift")
    __rshift__, __rrshift__ = _both("rshift")
    __neg__, __abs__ = _keeping("neg"), _keeping("abs")
    __lt__, __le__, __gt__, __ge__ = map(_keeping, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _keeping("eq"), _keeping("ne")
    __hash__ = int.__hash__


class RunTimeBool(RunTimeInt):
    """A comparison of run-time integers, whose ``~`` is logical."""

    _is_inverted = False

    def __invert__(self) -> "RunTimeBool":
        opposite = RunTimeBool(not self)
        opposite._is_inverted = True
        return opposite

    def __repr__(self) -> str:
        return repr(bool(self))

    __and__, __or__, __xor__ = map(_logical, ("and", "or", "xor"))
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
