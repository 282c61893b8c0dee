"""What the compiled module calls back into."""

import math
from typing import Any

import numpy as np

from fractile._autograd import link
from fractile._blocked import Blocked
from fractile._core import Status
from fractile._dtypes import DataType, to_numpy
from fractile._errors import (
    ArgumentError,
    CapacityError,
    CompileError,
    Error,
    ExecutionError,
    Place,
    SizeError,
)
from fractile._guards.modules import role_of
from fractile._guards.values import TOO_DEEP, classify, freeze, read_tensor
from fractile._language.backend import active_backend
from fractile._storage import Format
from fractile._targets import chosen_target
from fractile._tensors import from_bits, is_torch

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


def bits_to_torch(bits: np.ndarray[Any, Any], dtype: int) -> object:
    return from_bits(bits, DataType(dtype), as_torch=True)


def from_storage(stored: Any, shape: list[int], order: list[int], format: int) -> object:
    """A result that is not row-major, given its storage; see ``#tile.storage``."""
    if format == Format.FRACTAL_Z and stored.ndim == 6:
        stored = stored.reshape(math.prod(stored.shape[:3]), *stored.shape[3:])
    if format != Format.ND:
        return Blocked(stored, shape, format)
    axes = [*np.argsort(order).tolist(), *range(len(order), stored.ndim)]
    return stored.permute(axes) if is_torch(stored) else stored.transpose(axes)
