"""Whose code a function is, and which C functions depend on nothing but their arguments."""

import enum
import functools
import os
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np


class Role(enum.IntEnum):
    OURS = 0
    # It has no state of its own that could change a result.
    LIBRARY = 1
    # Anything else, whoever wrote it.
    USER = 2
    # It writes output or imports a module. Nothing that it does matters to a trace.
    OUTPUT = 3


_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = os.path.dirname(functools.__file__) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep

_STATELESS = frozenset(
    [
        "abc",
        "bisect",
        "collections",
        "_collections_abc",
        "contextlib",
        "copy",
        "copyreg",
        "dataclasses",
        "dis",
        "enum",
        "fractions",
        "functools",
        "heapq",
        "inspect",
        "json",
        "numbers",
        "operator",
        "re",
        "reprlib",
        "statistics",
        "string",
        "types",
        "typing",
        "weakref",
        "_weakrefset",
        "annotationlib",
    ]
)
_OUTPUT = frozenset({"logging", "warnings", "_py_warnings", "linecache", "traceback", "pprint"})
# Elsewhere in the libraries, `getattr` and the like are for their own objects.
REFLECTING = frozenset({"copy", "copyreg", "dataclasses", "inspect", "operator", "string"})

# Without the underscore that the C half of a module has.
_PURE = frozenset(
    [
        "abc",
        "array",
        "binascii",
        "bisect",
        "builtins",
        "cmath",
        "collections",
        "copyreg",
        "functools",
        "heapq",
        "itertools",
        "json",
        "math",
        "ml_dtypes",
        "numpy",
        "opcode",
        "operator",
        "re",
        "sre",
        "statistics",
        "string",
        "struct",
        "types",
        "typing",
        "unicodedata",
        "warnings",
        "weakref",
    ]
)
# Their instances are keyed by their state.
_PURE_TYPES = _PURE | {
    *["contextvars", "ctypes", "datetime", "decimal", "io", "random", "thread", "torch"]
}
_IMPURE = frozenset({"input", "breakpoint", "__import__", "fromfile", "_load_from_filelike"})
_IMPURE_METHODS = re.compile("seed|now|utcnow|today|read.*|bernoulli|multinomial")
# A library uses these to find cycles, and to tell who called it.
_BOOKKEEPING = frozenset({"id", "get_ident", "_getframe", "_getframemodulename"})


@functools.lru_cache(maxsize=4096)
def _role(name: str, file: str) -> Role:
    """The file decides, since any module may take any name."""
    top = name.partition(".")[0]
    if file.startswith(_PACKAGE):
        # The number of threads can change between calls, so a trace that reads it is watched.
        return Role.USER if name == "fractile._jit.threads" else Role.OURS
    if file.startswith(_NUMPY):
        return Role.USER if name.startswith("numpy.random") else Role.LIBRARY
    if top == "ml_dtypes" or (name.startswith("namedtuple_") and not file):
        return Role.LIBRARY
    if re.search("importlib._bootstrap|^_frozen_importlib", name):
        return Role.OUTPUT
    if not file.startswith(_STANDARD) or "-packages" in file:
        return Role.USER
    return Role.OUTPUT if top in _OUTPUT else Role.LIBRARY if top in _STATELESS else Role.USER


def role_of(globals: Mapping[str, Any]) -> Role:
    return _role(str(globals.get("__name__")), str(globals.get("__file__") or ""))


def is_installed(globals: Mapping[str, Any]) -> bool:
    file = str(globals.get("__file__"))
    return file.startswith(_STANDARD) or "-packages" in file


def role_of_class(cls: type) -> Role:
    """A class that was made at run time may claim any module."""
    module = sys.modules.get(cls.__module__)
    if not isinstance(module, ModuleType) or vars(module).get(cls.__name__) is not cls:
        return Role.USER
    return role_of(vars(module))


def _top(module: object) -> str:
    return str(module).partition(".")[0].removeprefix("_")


def is_binding(cls: type) -> bool:
    """Whether a C function that has such a ``__self__`` is a free function of an extension."""
    return cls.__name__ == "PyCapsule" or cls.__module__ == "pybind11_builtins"


def is_pure_type(cls: type) -> bool:
    """For a class that is written in C."""
    return _top(cls.__module__) in _PURE_TYPES


def is_pure(function: Any, caller: Role = Role.USER) -> bool:
    """For a callable that is written in C. A method's object is keyed, or is known not to be."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if name in _BOOKKEEPING:
        return caller is Role.LIBRARY
    if not isinstance(owner, ModuleType | None) and not is_binding(type(owner)):
        return not _IMPURE_METHODS.fullmatch(name)
    module = getattr(function, "__module__", None) or type(function).__module__
    # `nn.Module.__call__` asks whether TorchScript is recording.
    return name == "_get_tracing_state" or (_top(module) in _PURE and name not in _IMPURE)


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", function)
    module = getattr(function, "__module__", None)
    return f"{name}()" if module in (None, "builtins") else f"{_top(module)}.{name}()"
