"""What the compiled module calls back into."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from fractile import _core
from fractile._core import Status
from fractile._guards.modules import role_of
from fractile._guards.values import TOO_DEEP, classify, freeze, read_tensor
from fractile._language.backend import active_backend
from fractile._targets.choice import chosen_target
from fractile._types.autograd import link
from fractile._types.blocked import Blocked
from fractile._types.dtypes import DataType, name_of, to_numpy
from fractile._types.errors import (
    ArgumentError,
    CapacityError,
    CompileError,
    Error,
    ExecutionError,
    Place,
    SizeError,
)
from fractile._types.storage import Format
from fractile._types.tensors import describe

__all__ = [
    "TOO_DEEP",
    "active_backend",
    "chosen_target",
    "classify",
    "freeze",
    "link",
    "read_tensor",
    "role_of",
]


def compile_error(message: str, file: str, line: int, remedy: str, is_capacity: bool) -> Error:
    cls = CapacityError if is_capacity else CompileError
    return (
        cls._at(message, remedy, Place(file, line)) if line else cls(f"{message} {remedy}".strip())
    )


def launch_error(status: Status, message: str, file: str, line: int) -> Error:
    classes: dict[Status, type[Error]] = {
        Status.BAD_ARGUMENT: ArgumentError,
        Status.BAD_SHAPE: SizeError,
    }
    return classes.get(status, ExecutionError)._at(
        message, place=Place(file, line) if line else None
    )


def refuse_input(name: str, value: object, is_number: bool) -> NoReturn:
    """Says why a model cannot take it."""
    if _core.is_tensor(value) and not isinstance(value, Blocked):
        describe(name, value)
    kind = "an integer" if is_number else "a NumPy array or a torch tensor"
    raise ArgumentError._at(f"argument '{name}' must be {kind}, not {type(value).__name__}")


def export_dlpack(tensor: Any) -> object:
    """A DLPack capsule, or None if the producer refuses."""
    try:
        try:
            return tensor.__dlpack__(max_version=(1, 0))
        except TypeError:
            return tensor.__dlpack__()
    except (BufferError, RuntimeError):
        return None


def numpy_dtype(dtype: int) -> np.dtype[Any]:
    return to_numpy(DataType(dtype))


def torch_maker(dtype: int) -> Callable[[list[int], list[int]], object]:
    """Takes a shape and strides. It runs no Python, since a kernel is waiting."""
    torch = sys.modules["torch"]
    options = {"dtype": getattr(torch, name_of(DataType(dtype))), "device": torch.device("cpu")}
    return functools.partial(torch.empty_strided, **options)


def as_blocked(stored: Any, shape: list[int], format: int) -> Blocked:
    """A result, given its storage; see ``#tile.storage``."""
    if format == Format.FRACTAL_Z and stored.ndim == 6:
        stored = stored.reshape(math.prod(stored.shape[:3]), *stored.shape[3:])
    if format == Format.ZN:
        stored = stored.reshape(*stored.shape[:-2], stored.shape[-1], stored.shape[-2])
    return Blocked(stored, shape, format)
