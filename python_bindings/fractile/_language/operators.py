"""Python's operators, for tiles and for whatever else becomes one in arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fractile._types.errors import CompileError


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
        from fractile._language import numpy_calls

        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return numpy_calls.call(name, inputs, options)

    def __array_function__(self, function: Any, types: object, args: Any, keywords: Any) -> Any:
        from fractile._language import numpy_calls

        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return numpy_calls.call(name, args, keywords)
