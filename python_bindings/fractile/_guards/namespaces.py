"""Guards for the things that a key holds by identity, but that have members."""

import enum
import logging
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from fractile import _core
from fractile._core import Kind
from fractile._guards.modules import Role, is_installed, role_of, role_of_class
from fractile._guards.names import Guard, Probe, Uses

_LEVELS = ("level", "disabled", "isEnabledFor", "getEffectiveLevel")
# An installed module with more members than this is a library, not a list of settings.
_MOST_SETTINGS = 100
_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def _is_special(name: object) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


def members(namespace: dict[str, Any]) -> object:
    return [entry for entry in namespace.items() if not _is_special(entry[0])]


def _levels(logger: logging.Logger) -> object:
    return logger.level, logger.disabled, logger.getEffectiveLevel(), logger.manager.disable


def _function_in(member: object) -> object:
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    return member.fget if isinstance(member, property) else member


def _can_change(member: Any) -> bool:
    if isinstance(member, int | float | str | None) and not isinstance(member, enum.Enum):
        return False
    return _core.kind_of(member) != Kind.IDENTITY or not hasattr(type(member), "__get__")


def _of_class(cls: type, uses: Uses, entered: Collection[CodeType]) -> Iterator[Guard]:
    """The key has the class's version, so only what can change inside a member is left."""
    yield from (Guard(other) for other in (*cls.__bases__, type(cls)) if has_members(other))
    takes_all = None in uses or cls in uses
    for name, member in list(vars(cls).items()):
        function = _function_in(member)
        if isinstance(function, FunctionType):
            if name in uses or function.__code__ in entered:
                yield Guard(function)
        elif name in uses or (callable(member) if _is_special(name) else takes_all):
            yield from [Guard(cls, (name,))] * _can_change(member)


def _of_module(namespace: dict[str, Any], uses: Uses) -> Iterator[Guard]:
    role = role_of(namespace)
    is_large = is_installed(namespace) and len(namespace) > _MOST_SETTINGS
    if role is Role.USER and not is_large:
        # A name that is missing matters too.
        yield from (Guard(namespace, (name,)) for name in list(uses) if isinstance(name, str))
        yield from [Guard(Probe(members, namespace))] * (None in uses)
    elif role is not Role.OURS:
        yield from (Guard(namespace, (name,)) for name in list(namespace) if name in uses)


def has_members(cls: type) -> bool:
    return not cls.__flags__ & _IMMUTABLE and role_of_class(cls) is Role.USER


def guards_within(value: Any, uses: Uses, entered: Collection[CodeType]) -> Iterator[Guard]:
    if isinstance(value, type):
        yield from _of_class(value, uses, entered) if has_members(value) else ()
    elif isinstance(value, ModuleType):
        yield from _of_module(vars(value), uses)
    elif isinstance(value, enum.Enum) and has_members(type(value)):
        yield from (Guard(vars(value)), Guard(type(value)))
    elif isinstance(value, logging.Logger) and any(name in uses for name in _LEVELS):
        yield Guard(Probe(_levels, value))
    elif isinstance(value, _core.Dispatcher) and value.__module__ != "fractile.ops":
        # Setting a public attribute of a kernel drops every entry, so none can be missing.
        names = (
            name
            for name in vars(value)
            if name in ("_function", "_rule", "_primal") or not name.startswith("_")
        )
        yield from (Guard(vars(value), (name,)) for name in names)
