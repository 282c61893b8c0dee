"""Finds the globals, closure cells and class attributes that a kernel may read.

The search follows the bytecode of the kernel and of each helper that it can reach. It errs on
the side of too many: a needless guard costs a trace, and a missing one a stale kernel.
"""

import dis
import functools
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fractile import _core
from fractile._values import is_library, slots_of

_MISSING = object()


class Guard(NamedTuple):
    """An entry of a dict, a cell, or else the holder itself; then attributes from there."""

    holder: object
    name: str
    attributes: tuple[str, ...] = ()


class _Read(NamedTuple):
    is_global: bool
    name: str
    attributes: tuple[str, ...]


@functools.lru_cache(maxsize=1024)
def _reads(code: types.CodeType) -> tuple[tuple[_Read, ...], frozenset[str]]:
    """The outer variables that the code and the code within it load, and the names they use."""
    reads: list[_Read] = []
    in_path = False
    for instruction in dis.get_instructions(code):
        op, name = instruction.opname, instruction.argval
        if op in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            reads.append(_Read(op != "LOAD_DEREF", name, ()))
            in_path = True
        elif in_path and op in ("LOAD_ATTR", "LOAD_METHOD"):
            reads[-1] = reads[-1]._replace(attributes=(*reads[-1].attributes, name))
        elif op != "EXTENDED_ARG":
            in_path = False
    # A string may be a name too, for `getattr`.
    names = {*code.co_names, *(text for text in code.co_consts if isinstance(text, str))}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_reads, inner_names = _reads(constant)
            reads += inner_reads
            names |= inner_names
    return tuple(dict.fromkeys(reads)), frozenset(names)


def _is_library_module(value: object) -> bool:
    return isinstance(value, types.ModuleType) and is_library(value.__name__)


class _Search:
    def __init__(self) -> None:
        self.guards: dict[tuple[int, str, tuple[str, ...]], Guard] = {}
        self._seen: dict[int, object] = {}
        self._pending: list[object] = []
        # Classes and modules, whose members matter once some code uses their names.
        self._namespaces: list[Any] = []
        self._names: set[str] = {"__call__", "__getitem__", "__getattr__", "__init__"}

    def run(self, roots: Iterable[object]) -> None:
        self._pending += roots
        while self._pending:
            while self._pending:
                value = self._pending.pop()
                if id(value) not in self._seen:
                    self._seen[id(value)] = value
                    self._pending += self._parts(value)
            for namespace in self._namespaces:
                self._guard_members(namespace)

    def _guard(self, guard: Guard, value: object) -> None:
        key = (id(guard.holder), guard.name, guard.attributes)
        if key not in self.guards:
            self.guards[key] = guard
            self._pending.append(value)

    def _guard_members(self, namespace: Any) -> None:
        fields = getattr(namespace, "__dataclass_fields__", ())
        for name in sorted(self._names & vars(namespace).keys()):
            member = vars(namespace)[name]
            if name in fields or (fields and name == "__init__"):
                continue
            self._guard(Guard(namespace, namespace.__name__, (name,)), member)

    def _guard_reads(self, function: types.FunctionType) -> None:
        reads, names = _reads(function.__code__)
        self._names |= names
        # What the function may import for itself.
        self._pending += [sys.modules[name] for name in sorted(names) if name in sys.modules]
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for is_global, name, attributes in reads:
            holder: Any = function.__globals__ if is_global else cells.get(name)
            if holder is None:
                continue
            try:
                value = holder.get(name, _MISSING) if is_global else holder.cell_contents
            except ValueError:
                value = _MISSING
            path: list[str] = []
            for attribute in attributes:
                if value is _MISSING or _is_library_module(value):
                    break
                if not isinstance(value, types.ModuleType):
                    self._pending.append(type(value))
                path.append(attribute)
                value = getattr(value, attribute, _MISSING)
            self._guard(Guard(holder, name, tuple(path)), value)
            # These two libraries do change: each keeps a generator.
            if value is random or (value is np and attributes[:1] == ("random",)):
                hidden = random.random if value is random else np.random.rand
                self._guard(Guard(hidden, "the random state", ("__self__",)), None)

    def _parts(self, value: Any) -> Iterator[object]:
        """The values through which more code can be reached."""
        if isinstance(value, types.FunctionType):
            if not is_library(value.__globals__.get("__name__")):
                self._guard_reads(value)
            yield from (value.__defaults__, value.__kwdefaults__, vars(value).get("__wrapped__"))
        elif isinstance(value, type | types.ModuleType):
            is_class = isinstance(value, type)
            if not is_library(value.__module__ if is_class else value.__name__):
                self._namespaces.append(value)
                yield from value.__bases__ if is_class else ()
        elif isinstance(value, types.MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, property | functools.cached_property):
            yield value.fget if isinstance(value, property) else value.func
        elif not isinstance(value, int | float | str) and not _core.is_tensor(value):
            yield from self._members(value)

    @staticmethod
    def _members(value: Any) -> Iterator[object]:
        yield type(value)
        if isinstance(value, Mapping):
            yield from value.values()
        elif isinstance(value, list | tuple | set | frozenset):
            yield from value
        if is_library(type(value).__module__):
            # A kernel, a static method, or a helper behind a decorator.
            yield getattr(value, "__wrapped__", None)
            yield from vars(value).values() if isinstance(value, types.SimpleNamespace) else ()
        else:
            yield from getattr(value, "__dict__", {}).values()
            yield from (getattr(value, name, None) for name in slots_of(type(value)))


def find_guards(roots: Iterable[object]) -> tuple[Guard, ...]:
    """The guards for a kernel's function and its compile-time arguments."""
    search = _Search()
    search.run(roots)
    return tuple(search.guards.values())
