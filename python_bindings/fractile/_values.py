"""How values take part in the key of a call. The compiled module does the keying."""

import argparse
import collections.abc
import enum
import functools
import hashlib
import inspect
import itertools
import numbers
import random
import sys
import types
from typing import Any

import numpy as np

from fractile import _core
from fractile._annotations import Fixed, Scalar, Tensor
from fractile._blocked import Blocked
from fractile._core import Kind
from fractile._errors import ArgumentError, is_ours

_LIBRARIES = sys.stdlib_module_names | {"_pytest", "fractile", "ml_dtypes", "numpy", "pytest"}


def is_library(module: str | None) -> bool:
    """Whether the module's functions and classes can be taken never to change."""
    top = (module or "").partition(".")[0]
    return top in _LIBRARIES or top == "torch"


def _tensor_kind(cls: type) -> Kind | None:
    if issubclass(cls, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise ArgumentError._at("a kernel cannot honour a mask", "Pass x.filled(value) or x.data.")
    if issubclass(cls, np.ndarray):
        return Kind.NUMPY
    if issubclass(cls, getattr(sys.modules.get("torch"), "Tensor", ())):
        return Kind.TORCH
    if issubclass(cls, Blocked):
        return Kind.BLOCKED
    return Kind.DLPACK if hasattr(cls, "__dlpack__") and not issubclass(cls, np.generic) else None


def classify(cls: type) -> Kind:
    if (kind := _tensor_kind(cls)) is not None:
        return kind
    if issubclass(cls, type | types.ModuleType | enum.Enum | _core.Dispatcher | Fixed):
        return Kind.IDENTITY
    if issubclass(cls, bool | np.bool_):
        return Kind.BOOLEAN
    if issubclass(cls, numbers.Integral):
        return Kind.INTEGER
    if issubclass(cls, float | np.floating) or cls.__name__ == "bfloat16":
        return Kind.REAL
    has_dict = cls.__dictoffset__ != 0
    if issubclass(cls, tuple | list) and not has_dict:
        return Kind.SEQUENCE
    if cls in (types.SimpleNamespace, argparse.Namespace, Scalar, Tensor):
        return Kind.FIELDS
    is_special = _contents.dispatch(cls) is not _contents.dispatch(object)
    if is_special or slots_of(cls):
        return Kind.FROZEN
    if has_dict and cls.__module__.partition(".")[0] not in _LIBRARIES:
        return Kind.FIELDS
    return Kind.IDENTITY


def slots_of(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__
        if not is_library(base.__module__)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def freeze(value: object) -> object:
    """Simpler values that say all that a kernel could read from ``value``."""
    if _core.is_tensor(value):
        return _digest(value)
    cls = type(value)
    fields = None if is_library(cls.__module__) else getattr(value, "__dict__", None)
    return _contents(value), fields, [getattr(value, name, ...) for name in slots_of(cls)]


def _digest(tensor: Any) -> object:
    """A tensor that is not an argument can be read only while tracing, as plain data."""
    if isinstance(tensor, Blocked):
        return tensor.shape, _digest(tensor.data)
    bits = tensor if isinstance(tensor, np.ndarray) else _core.view_bits(tensor)
    if bits is None:
        return repr(tensor)
    return str(tensor.dtype), bits.shape, hashlib.blake2b(bits.tobytes()).hexdigest()


@functools.singledispatch
def _contents(value: object) -> object:
    return None


def register_contents(cls: type, function: collections.abc.Callable[[Any], object]) -> None:
    _contents.register(cls, function)


def _generator_state(generator: Any) -> object:
    frame = generator.gi_frame
    if frame is None or is_ours(frame):
        return None
    return frame.f_lasti, inspect.getgeneratorlocals(generator)


for _cls in (int, float, complex, str, bytes, bytearray, range, slice, np.dtype, itertools.count):
    register_contents(_cls, repr)
register_contents(np.generic, lambda scalar: scalar.tobytes().hex())
register_contents(collections.abc.Mapping, lambda mapping: list(mapping.items()))
register_contents(collections.abc.Set, list)
register_contents(collections.abc.Sequence, list)
register_contents(collections.abc.ItemsView, list)
register_contents(collections.abc.ValuesView, list)
for _iterator in (iter([]), iter(()), iter(range(0))):
    register_contents(type(_iterator), lambda iterator: iterator.__reduce__()[1:])
register_contents(types.GeneratorType, _generator_state)
register_contents(types.MethodType, lambda method: (method.__func__, method.__self__))
for _method in (types.BuiltinMethodType, types.MethodWrapperType):
    register_contents(_method, lambda method: (method.__qualname__, method.__self__))
register_contents(functools.partial, lambda partial: (partial.func, partial.args, partial.keywords))
register_contents(random.Random, lambda generator: hash(generator.getstate()[1]))
register_contents(np.random.RandomState, lambda generator: generator.get_state())
register_contents(np.random.Generator, lambda generator: generator.bit_generator.state)
