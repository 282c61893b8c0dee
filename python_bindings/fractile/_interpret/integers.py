"""Integers that a compiled kernel would know only at run time."""

from collections.abc import Callable
from typing import Any

from fractile._errors import ExecutionError


def _keeping(name: str) -> Callable[..., Any]:
    def method(*operands: object) -> Any:
        result = getattr(int, f"__{name}__")(*operands)
        kind = {int: RunTimeInt, bool: RunTimeBool}.get(type(result))
        return kind(result) if kind else result

    return method


def _logical(name: str) -> Callable[..., Any]:
    def method(self: int, other: object) -> Any:
        result = getattr(int, f"__{name}__")(self, other)
        return RunTimeBool(result) if isinstance(other, bool | RunTimeBool) else result

    return method


class RunTimeInt(int):
    """An ``int`` that does not count from the end if negative, nor broadcast if 1."""

    __add__, __radd__, __sub__, __rsub__ = map(_keeping, ("add", "radd", "sub", "rsub"))
    __mul__, __rmul__, __neg__, __abs__ = map(_keeping, ("mul", "rmul", "neg", "abs"))

    def _divide(self, a: int, b: Any) -> Any:
        if not isinstance(b, int) or not isinstance(a, int):
            return NotImplemented
        if b == 0:
            raise ExecutionError._at("an index is divided by zero")
        return RunTimeInt(int(a) // int(b))

    def __floordiv__(self, other: Any) -> Any:
        return self._divide(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._divide(other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other if isinstance(other, int) else NotImplemented

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self if isinstance(other, int) else NotImplemented

    __lt__, __le__, __gt__, __ge__ = map(_keeping, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _keeping("eq"), _keeping("ne")
    __hash__ = int.__hash__


class RunTimeBool(RunTimeInt):
    """A comparison of run-time integers, whose ``~`` is logical."""

    def __invert__(self) -> "RunTimeBool":
        return RunTimeBool(not self)

    def __repr__(self) -> str:
        return repr(bool(self))

    __and__, __or__, __xor__ = map(_logical, ("and", "or", "xor"))
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
