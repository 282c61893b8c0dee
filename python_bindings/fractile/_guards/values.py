"""The state that a value really has. The compiled module makes a key of it."""

import collections
import contextlib
import contextvars
import ctypes
import enum
import functools
import gc
import io
import logging
import numbers
import re
import struct
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fractile import _core
from fractile._core import Kind
from fractile._guards.modules import Role, is_binding, role_of_class
from fractile._guards.names import Probe
from fractile._types.annotations import Fixed
from fractile._types.blocked import Blocked
from fractile._types.errors import ArgumentError
from fractile._types.tensors import is_torch

_POINTER = struct.calcsize("P")

# These never change, or in no way that a kernel sees.
_CONSTANT = (
    *(types.CodeType, types.EllipsisType, types.NotImplementedType, re.Pattern),
    *(type(threading.Lock()), type(threading.RLock())),
)
_CONSTANT_NAMES = ("dtype", "layout", "memory_format", "_abc_data", "_lru_list_elem")
# Each of these has guards of its own for what a trace reads from it.
_NAMESPACES = (type, types.ModuleType, enum.Enum, logging.Logger, _core.Dispatcher)


class Unseen:
    """Stands in a key for state that the key lacks."""

    def __init__(self, what: str, is_iterator: bool) -> None:
        self.what, self.is_iterator = what, is_iterator


@functools.cache
def _unseen(what: str, is_iterator: bool = False) -> Unseen:
    return Unseen(what, is_iterator)


TOO_DEEP = _unseen("a value that nests over 200 deep")


def _slots(cls: type) -> list[Any]:
    own = (vars(base).values() for base in cls.__mro__ if "__slots__" in vars(base))
    return [each for members in own for each in members if type(each) is types.MemberDescriptorType]


def has_c_state(cls: type) -> bool:
    """Whether an instance has room for more than its attributes."""
    pointers = len(_slots(cls)) + (cls.__dictoffset__ > 0) + (cls.__weakrefoffset__ > 0)
    return cls.__itemsize__ > 0 or cls.__basicsize__ > object.__basicsize__ + pointers * _POINTER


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
    if (
        cls is object
        or is_binding(cls)
        or issubclass(cls, (*_NAMESPACES, *_CONSTANT, Fixed, Unseen))
    ):
        return Kind.IDENTITY
    if issubclass(cls, bool | np.bool_):
        return Kind.BOOLEAN
    if issubclass(cls, numbers.Integral):
        return Kind.INTEGER
    if issubclass(cls, float | np.floating) or cls.__name__ == "bfloat16":
        return Kind.REAL
    has_dict = cls.__dictoffset__ != 0
    if issubclass(cls, tuple | list) and not has_dict and not _slots(cls):
        return Kind.SEQUENCE
    if _contents.dispatch(cls) is not _contents.dispatch(object):
        return Kind.FROZEN
    if has_c_state(cls):
        # What a C function or descriptor depends on is judged by who wrote it.
        is_code = any({"__call__", "__set__"} & vars(base).keys() for base in cls.__mro__)
        return Kind.IDENTITY if is_code or cls.__name__ in _CONSTANT_NAMES else Kind.FROZEN
    if _slots(cls) or not has_dict:
        return Kind.FROZEN
    # C code reads the first, and the tracer the second, so any attribute may matter.
    is_whole = issubclass(cls, types.SimpleNamespace) or role_of_class(cls) is Role.OURS
    return Kind.NAMESPACE if is_whole else Kind.FIELDS


def freeze(value: object) -> tuple[object, dict[str, object]]:
    """Simpler values for what it holds in C, and its attributes."""
    cls, fields = type(value), {}
    if role_of_class(cls) is not Role.OURS:
        reader = threading.local if issubclass(cls, threading.local) else object
        with contextlib.suppress(AttributeError):
            fields = dict(reader.__getattribute__(value, "__dict__"))
        for slot in _slots(cls):
            with contextlib.suppress(AttributeError):
                fields[slot.__name__] = slot.__get__(value)
    return _contents.dispatch(cls)(value), fields


def read_tensor(tensor: Any, with_contents: bool, room: int) -> tuple[object, int]:
    """Its state, and how many of the ``room`` bytes that takes."""
    if isinstance(tensor, Blocked):
        state, size = read_tensor(tensor.data, with_contents, room)
        return (tensor.shape, tensor.format, state), size
    outline = str(getattr(tensor, "dtype", None)), tuple(getattr(tensor, "shape", ()))
    if not with_contents:
        return outline, 0
    array = np.asarray(tensor) if isinstance(tensor, np.ndarray) else _core.view_bits(tensor)
    if array is None and is_torch(tensor):
        with contextlib.suppress(RuntimeError, TypeError):
            array = tensor.detach().numpy()
    if array is None or array.nbytes > room:
        return (outline, _unseen("an array that is too large to check, or is not in memory")), 0
    data = array.tolist() if array.dtype.hasobject else array.tobytes()
    fields = getattr(tensor, "requires_grad", None), dict(getattr(tensor, "__dict__", {}))
    return (outline, array.strides, data, fields), array.nbytes


def _struct(value: object) -> object:
    """All of a C object that keeps no memory of its own."""
    size = type(value).__basicsize__ - object.__basicsize__
    return ctypes.string_at(id(value) + object.__basicsize__, size), gc.get_referents(value)


@functools.singledispatch
def _contents(value: object) -> object:
    cls = type(value)
    if not has_c_state(cls):
        return None
    is_iterator = hasattr(cls, "__next__")
    if is_iterator and cls.__module__ in ("builtins", "itertools"):
        return _struct(value)
    try:
        reduced = value.__reduce_ex__(2)
    except Exception:
        unseen = _unseen(f"a {cls.__qualname__}, whose state is hidden", is_iterator)
        return unseen, is_iterator and _struct(value)
    if isinstance(reduced, str):
        return reduced
    # The first part only says how to make one.
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]


def register_contents(cls: type, function: Callable[[Any], object]) -> None:
    _contents.register(cls, function)


def _generator_state(generator: Any) -> object:
    """The collector sees the iterators of its `for` statements too."""
    frame = generator.gi_frame
    held = [each for each in gc.get_referents(generator) if each is not frame]
    return frame and (frame.f_lasti, held)


def _file_state(file: Any) -> object:
    if any(file is stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        return None
    try:
        place = file.readable() and (file.tell() if isinstance(file, io.FileIO) else _struct(file))
    except (OSError, ValueError):
        place = None
    return place, _unseen("a file")


def _c_data(data: Any) -> object:
    view = memoryview(data)
    if data._objects or re.search("[P&zZOX]", re.sub(":[^:]*:", "", view.format)):
        return _unseen("a C structure with pointers")
    return view.tobytes()


_cls: Any
for _cls in (
    *(staticmethod, classmethod, property, functools.partial, types.CellType),
    *(types.MappingProxyType, type({}.keys()), type({}.values()), type({}.items())),
    type(functools.cache(len)),
):
    register_contents(_cls, gc.get_referents)
for _cls in (int, float, complex, str):
    register_contents(_cls, _cls.__repr__)
for _cls in (list, tuple, set, frozenset):
    register_contents(_cls, lambda items, base=_cls: list(base.__iter__(items)))  # type: ignore[misc]
for _cls in (dict, collections.OrderedDict):
    register_contents(_cls, lambda entries, base=_cls: list(base.items(entries)))  # type: ignore[misc]
register_contents(collections.defaultdict, lambda d: (d.default_factory, list(dict.items(d))))
register_contents(Probe, lambda probe: probe.read(probe.subject))
register_contents(np.generic, lambda scalar: scalar.tobytes())
register_contents(np.dtype, lambda dtype: (dtype.str, dtype.names and dtype.descr))
register_contents(memoryview, lambda view: (view.format, view.shape, view.tobytes()))
register_contents(types.GeneratorType, _generator_state)
register_contents(types.MethodWrapperType, lambda method: (method.__name__, method.__self__))
register_contents(threading.local, lambda _: None)
register_contents(contextvars.ContextVar, lambda variable: variable.get(Unseen))
register_contents(weakref.ref, weakref.ref.__call__)
register_contents(ctypes.c_int.__mro__[-2], _c_data)
for _cls in (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper):
    register_contents(_cls, _file_state)
