"""What a kernel's annotations say about its arguments."""

import enum
import inspect
import numbers
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fractile._core import Kind, kind_of
from fractile._types.dtypes import DataType, as_dtype, is_float, name_of
from fractile._types.errors import ArgumentError, CompileError, Place


class _Dim(enum.Enum):
    STATIC = enum.auto()
    DYNAMIC = enum.auto()

    def __repr__(self) -> str:
        return f"ft.{self.name}"


STATIC = _Dim.STATIC
DYNAMIC = _Dim.DYNAMIC

# For each axis of a tensor, None if it is static. Otherwise the sizes that end each class but
# the last, within which one compilation serves. If there are any, 0 and 1 stay static.
Variation = tuple[tuple[int, ...] | None, ...] | None


class Fixed(int):
    """The default of an ``ft.Scalar`` parameter that stays a compile-time constant."""


def is_number(value: object) -> bool:
    return kind_of(value) in (Kind.BOOLEAN, Kind.INTEGER, Kind.REAL)


class _Option:
    def __or__(self, other: object) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__


class Tensor(_Option):
    """Annotates a tensor parameter, or stands for an array where no data is needed.

    A dim is a size, ``ft.STATIC`` or ``ft.DYNAMIC``, and ``dims`` may start with ``...``.
    """

    def __init__(self, dims: Iterable[Any], dtype: object = None) -> None:
        if not isinstance(dims, Iterable):
            raise ArgumentError._at(f"ft.Tensor takes a list of dims, not {dims!r}")
        listed = tuple(dims)
        self._open = bool(listed) and listed[0] is ...
        self._dims = tuple(map(_as_dim, listed[self._open :]))
        self._dtype = None if dtype is None else as_dtype(dtype)

    def __repr__(self) -> str:
        dims = ", ".join(["..."] * self._open + [repr(dim) for dim in self._dims])
        return f"ft.Tensor([{dims}]{'' if self._dtype is None else f', {self._dtype!r}'})"

    def _objection(self, shape: tuple[int | None, ...], dtype: DataType) -> str | None:
        """What about such a tensor does not fit, if anything. None is a run-time size."""
        rank = len(self._dims)
        if len(shape) < rank or (len(shape) > rank and not self._open):
            return f"rank {len(shape)} (shape {list(shape)})"
        sizes = shape[len(shape) - rank :]
        pairs = zip(self._dims, sizes, strict=True)
        if any(size is not None and dim not in (STATIC, DYNAMIC, size) for dim, size in pairs):
            return f"shape {list(shape)}"
        if self._dtype not in (None, dtype):
            return f"dtype {name_of(dtype)}"
        return None


class Scalar(_Option):
    """Annotates a run-time number. Without a dtype it is int64 or float64, by the value's type."""

    def __init__(self, dtype: object = None) -> None:
        self._dtype = None if dtype is None else as_dtype(dtype)

    def __repr__(self) -> str:
        return f"ft.Scalar({'' if self._dtype is None else repr(self._dtype)})"


def _as_dim(dim: object) -> int | _Dim:
    if isinstance(dim, _Dim):
        return dim
    if isinstance(dim, numbers.Integral) and int(dim) >= 0:
        return int(dim)
    raise ArgumentError._at(
        f"{dim!r} is not a dim",
        "A dim is a size, ft.STATIC or ft.DYNAMIC, and only the first may be `...`.",
    )


def _options(written: object) -> list[object]:
    origin = typing.get_origin(written)
    if origin in (typing.Union, types.UnionType):
        return [option for part in typing.get_args(written) for option in _options(part)]
    if origin is typing.Annotated:
        return _options(typing.get_args(written)[-1])
    return [Tensor([...]) if written is Tensor else Scalar() if written is Scalar else written]


class Annotation:
    """The tensors and numbers that one parameter takes, and whether it takes anything else."""

    def __init__(self, written: object) -> None:
        options = _options(written)
        self._tensors = [option for option in options if isinstance(option, Tensor)]
        self._scalars = [option for option in options if isinstance(option, Scalar)]
        self._takes_none = type(None) in options
        ours = [*self._tensors, *self._scalars]
        self._takes_constants = not ours or len(options) > len(ours) + self._takes_none
        self._written = " | ".join([*map(repr, ours), *["None"] * self._takes_none])

    @property
    def takes_scalars(self) -> bool:
        return bool(self._scalars)

    @property
    def varies(self) -> bool:
        return self.takes_scalars or any(DYNAMIC in option._dims for option in self._tensors)

    def check_tensor(self, name: str, shape: tuple[int | None, ...], dtype: DataType) -> Variation:
        """Raises unless such a tensor fits, and says which of its axes are dynamic."""
        # A tensor without axes does for a number.
        options = self._tensors + [Tensor([], scalar._dtype) for scalar in self._scalars]
        objections = [option._objection(shape, dtype) for option in options]
        if not options:
            return None
        if all(objections):
            raise ArgumentError._at(
                f"argument '{name}' has {objections[0]}, but is annotated {self._written}"
            )
        dims = options[objections.index(None)]._dims
        padded = (STATIC,) * (len(shape) - len(dims)) + dims
        return tuple(() if dim is DYNAMIC else None for dim in padded)

    def scalar_dtype(self, name: str, is_real: bool) -> DataType:
        """The dtype in which an integer, or a real number, is passed."""
        default = DataType.DT_FP64 if is_real else DataType.DT_INT64
        dtypes = [scalar._dtype or default for scalar in self._scalars]
        dtype = min(dtypes, key=lambda dtype: is_float(dtype) != is_real)
        if is_real and not is_float(dtype):
            raise ArgumentError._at(
                f"argument '{name}' is a real number, but is annotated {self._written}",
                "Pass an integer.",
            )
        return dtype

    def check_constant(self, name: str, value: object, default: object) -> None:
        is_optional = value is None and (self._takes_none or default is None)
        if self._takes_constants or is_optional or isinstance(value, Fixed):
            return
        kinds = ["a tensor"] * bool(self._tensors) + ["a number"] * self.takes_scalars
        raise ArgumentError._at(
            f"argument '{name}' must be {' or '.join(kinds)}, not {type(value).__name__}",
            "Pass a NumPy array, a CPU torch tensor or an ft.Blocked." if self._tensors else "",
        )


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14 on, annotations are evaluated here. If one fails, all are left as text."""
    if sys.version_info >= (3, 14):
        import annotationlib

        try:
            return inspect.signature(function)
        except (NameError, AttributeError):
            return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return inspect.signature(function)


def read_annotations(
    function: Callable[..., Any], scope: Mapping[str, Any]
) -> dict[str, Annotation]:
    """The annotation of each parameter. ``scope`` has the locals where it was defined."""
    annotations = {}
    for name, parameter in signature_of(function).parameters.items():
        written = parameter.annotation
        if isinstance(written, str):
            written = _evaluate(written, inspect.unwrap(function), scope)
        annotations[name] = Annotation(written)
    return annotations


def _evaluate(text: str, function: Any, scope: Mapping[str, Any]) -> object:
    """Evaluates an annotation that ``from __future__ import annotations`` put off."""
    try:
        return eval(text, getattr(function, "__globals__", {}), dict(scope))
    except (NameError, AttributeError) as error:
        if "Tensor(" not in text and "Scalar(" not in text:
            return object  # Not one of ours, and perhaps only for a type checker.
        code = function.__code__
        raise CompileError._at(
            f"cannot evaluate the annotation {text}: {error}",
            "Define the names that it uses before the kernel.",
            Place(code.co_filename, code.co_firstlineno),
        ) from None
