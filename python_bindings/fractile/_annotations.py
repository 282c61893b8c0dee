"""What a kernel's annotations say about its arguments."""

import enum
import inspect
import numbers
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fractile._dtypes import DataType, as_dtype, name_of
from fractile._errors import ArgumentError, CompileError, Place


class _Dim(enum.Enum):
    STATIC = enum.auto()

    def __repr__(self) -> str:
        return f"ft.{self.name}"


STATIC = _Dim.STATIC


class Tensor:
    """Annotates a tensor parameter, or stands for an array where no data is needed.

    A dim is a size or ``ft.STATIC``, and ``dims`` may start with ``...``.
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

    def __or__(self, other: object) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__

    def _objection(self, shape: tuple[int | None, ...], dtype: DataType) -> str | None:
        """What about such a tensor does not fit, if anything. None is a run-time size."""
        rank = len(self._dims)
        if len(shape) < rank or (len(shape) > rank and not self._open):
            return f"rank {len(shape)} (shape {list(shape)})"
        sizes = shape[len(shape) - rank :]
        pairs = zip(self._dims, sizes, strict=True)
        if any(size is not None and dim not in (STATIC, size) for dim, size in pairs):
            return f"shape {list(shape)}"
        if self._dtype not in (None, dtype):
            return f"dtype {name_of(dtype)}"
        return None


def _as_dim(dim: object) -> int | _Dim:
    if isinstance(dim, _Dim):
        return dim
    if isinstance(dim, numbers.Integral) and int(dim) >= 0:
        return int(dim)
    raise ArgumentError._at(
        f"{dim!r} is not a dim", "A dim is a size or ft.STATIC, and only the first may be `...`."
    )


class Annotation:
    """The tensors that one parameter takes, and whether it takes anything else."""

    def __init__(self, written: object) -> None:
        is_union = typing.get_origin(written) in (typing.Union, types.UnionType)
        options = typing.get_args(written) if is_union else (written,)
        self._written = written
        self._tensors = [option for option in options if isinstance(option, Tensor)]
        self._tensors += [Tensor([...]) for option in options if option is Tensor]
        self._takes_none = type(None) in options
        self._takes_constants = len(options) > len(self._tensors) + self._takes_none

    def check_tensor(self, name: str, shape: tuple[int | None, ...], dtype: DataType) -> None:
        objections = [option._objection(shape, dtype) for option in self._tensors]
        if objections and all(objections):
            raise ArgumentError._at(
                f"argument '{name}' has {objections[0]}, but is annotated {self._written!r}"
            )

    def check_constant(self, name: str, value: object, default: object) -> None:
        is_optional = value is None and (self._takes_none or default is None)
        if self._tensors and not self._takes_constants and not is_optional:
            raise ArgumentError._at(
                f"argument '{name}' must be a tensor, not {type(value).__name__}",
                "Pass a NumPy array, a CPU torch tensor or an ft.Blocked.",
            )


def read_annotations(
    function: Callable[..., Any], scope: Mapping[str, Any]
) -> dict[str, Annotation]:
    """The annotation of each parameter. ``scope`` has the locals where it was defined."""
    annotations = {}
    for name, parameter in inspect.signature(function).parameters.items():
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
        if "Tensor(" not in text:
            return object  # Not one of ours, and perhaps only for a type checker.
        code = function.__code__
        raise CompileError._at(
            f"cannot evaluate the annotation {text}: {error}",
            "Define the names that it uses before the kernel.",
            Place(code.co_filename, code.co_firstlineno),
        ) from None
