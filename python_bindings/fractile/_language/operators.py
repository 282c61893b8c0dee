"""Python's operators, for tiles and for whatever else becomes one in arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fractile._types.errors import CompileError

# What NumPy calls when the left operand is one of its scalars.
_OPERATORS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.left_shift: "lshift",
    np.right_shift: "rshift",
}
_MIRRORED: dict[np.ufunc, str] = {
    np.less: "gt",
    np.less_equal: "ge",
    np.greater: "lt",
    np.greater_equal: "le",
    np.equal: "eq",
    np.not_equal: "ne",
}


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: object) -> Any:
        # That module needs the classes that derive from this one.
        from fractile._language import arithmetic

        return getattr(arithmetic, name)(*(operands[::-1] if reflected else operands))

    return method


def _both(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), _operator(name, reflected=True)


class Arithmetic:
    __slots__ = ()

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("subtract")
    __mul__, __rmul__ = _both("multiply")
    __truediv__, __rtruediv__ = _both("divide")
    __floordiv__, __rfloordiv__ = _both("floor_divide")
    __mod__, __rmod__ = _both("remainder")
    __pow__, __rpow__ = _both("power")
    __and__, __rand__ = _both("bitwise_and")
    __or__, __ror__ = _both("bitwise_or")
    __xor__, __rxor__ = _both("bitwise_xor")
    __lshift__, __rlshift__ = _both("shift_left")
    __rshift__, __rrshift__ = _both("shift_right")
    __lt__, __gt__ = _both("less")
    __le__, __ge__ = _both("less_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("absolute"), _operator("invert")

    def __round__(self, digits: None = None) -> Any:
        raise CompileError._at("Python's round cannot run inside a kernel", "Use ft.round.")

    def __divmod__(self, other: object) -> tuple[Any, Any]:
        return self // other, self % other

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = f"r{_OPERATORS[ufunc]}" if ufunc in _OPERATORS else _MIRRORED.get(ufunc)
        if name is None or method != "__call__" or options or inputs[-1] is not self:
            raise CompileError._at(
                f"NumPy's {ufunc.__name__} cannot run inside a kernel",
                "Use Python's operators, and the functions in ft, such as ft.exp and ft.sum.",
            )
        # A comparison turns its scalar into an array first.
        other = inputs[0][()] if isinstance(inputs[0], np.ndarray) else inputs[0]
        return getattr(self, f"__{name}__")(other)
