"""Watches one trace, and gathers the guards for all that it could have read.

The functions that it really enters are seen as they run. Each names some globals, and some
attributes. A guard covers each such global, and the key of a value covers those of its
attributes that any of the functions names. A large object therefore costs only what is used of it.
"""

import builtins
import enum
import importlib.util
import re
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

from fractile import _core
from fractile._guards.modules import REFLECTING, Role, is_pure, is_pure_type, name_of, role_of
from fractile._guards.names import (
    ALL,
    REFLECTIVE,
    Guard,
    Names,
    Probe,
    Use,
    Uses,
    add_uses,
    names_of,
)
from fractile._guards.namespaces import guards_within, has_members, members
from fractile._guards.snapshot import Snapshot
from fractile._guards.values import Unseen, has_c_state

_T = TypeVar("_T")

# A C function that one of these calls is not seen to run.
_CALLERS = ("map", "filter", "iter", "partial", "starmap", "reduce", "defaultdict", "call")
_LOOKUPS = ("__getattr__", "__getattribute__")
# Where `nn.Module.__getattr__` looks.
_MODULE_TABLES: Uses = dict.fromkeys(("_parameters", "_buffers", "_modules"), Use.TABLE)


def _is_c_type(cls: type) -> bool:
    return has_c_state(cls) and not any(map(has_c_state, cls.__bases__))


def _has_code(value: object) -> bool:
    return has_members(value) if isinstance(value, type) else isinstance(value, CodeType)


def _guards_of_kernel(function: object) -> list[Guard]:
    """Its defaults are arguments, so the key of the call has them."""
    if not isinstance(function, FunctionType):
        return [Guard(function)]
    if role_of(function.__globals__) is Role.OURS:
        return []
    cells = zip(function.__closure__ or (), function.__code__.co_freevars, strict=True)
    return [Guard(function, ("__code__",)), *(Guard(cell, (name,)) for cell, name in cells)]


def _guards_of_constants(constants: Mapping[str, object]) -> list[Guard]:
    return [Guard(value, (), name) for name, value in constants.items()]


class Reads:
    def __init__(
        self, function: object, constants: Mapping[str, object], others: Iterable[object] = ()
    ) -> None:
        """``others`` are more things that the trace may use, such as a rule."""
        # NumPy asks anything for its dtype.
        self.uses: Uses = {"dtype": Use.WHOLE}
        # The first thing read that no guard covers.
        self.unseen: str | None = None
        # The name of something that the trace both read and changed.
        self.changed: str | None = None
        self._constants = _guards_of_constants(constants)
        self._guards = {
            guard.place: guard for guard in (*_guards_of_kernel(function), *map(Guard, others))
        }
        self._entered: dict[CodeType, Role] = {}
        # The code of methods that look up attributes of their own object by a computed name.
        self._lookups: set[CodeType] = set()
        self._reached: dict[int, object] = {}
        self._followers: weakref.WeakSet[Snapshot] = weakref.WeakSet()
        self._start = Snapshot([], {})
        self._end: tuple[bytes, object] = b"", ()

    @property
    def guards(self) -> tuple[Guard, ...]:
        """All but those for the compile-time arguments."""
        return tuple(self._guards.values())

    def still_hold(self, constants: Mapping[str, object] | None = None) -> bool:
        """Whether all is as the trace left it, with these arguments or else its own."""
        own = self._constants if constants is None else _guards_of_constants(constants)
        return _core.fingerprint((*own, *self.guards), self.uses)[0] == self._end[0]

    def find_hidden_iterator(self, variables: Iterable[Guard]) -> str | None:
        if not any(name in self.uses for name in ("next", "__next__", "islice")):
            return None
        for guard in (*variables, *self.guards):
            _, referents = _core.fingerprint((guard,), self.uses)
            if any(isinstance(value, Unseen) and value.is_iterator for value in referents):
                return guard.name
        return None

    def follow(self, guards: Iterable[Guard]) -> Snapshot:
        """These and all that the trace reads, in full. It grows as the trace goes on."""
        snapshot = Snapshot([*guards, *self._guards.values()], ALL)
        self._followers.add(snapshot)
        return snapshot

    def watch(self, gate: CodeType, trace: Callable[[], _T]) -> _T:
        """Gives what ``trace`` does. All that ``gate`` calls is the user's."""
        self._reach()
        # Watching doubles the time of a trace, and a ready op on plain values has nothing to show.
        if self._guards or any(map(_has_code, self._reached.values())):
            result = _core.watch(self, gate, trace)
            if gate not in self._entered:
                self._miss("whatever runs unseen at a debugger's prompt")
        else:
            result = trace()
        self._note_changes()
        self._reach()
        self._find_unseen()
        self._end = _core.fingerprint((*self._constants, *self.guards), self.uses)
        return result

    def enter(self, code: CodeType, globals: dict[str, Any]) -> None:
        """The compiled module calls this before a function first runs."""
        role = self._entered[code] = role_of(globals)
        if role is Role.OURS:
            return
        # What is read of the old values must be compared before more of them is.
        self._note_changes()
        if (globals.get("__name__"), code.co_name) == ("torch.nn.modules.module", "__getattr__"):
            add_uses(self.uses, _MODULE_TABLES)
        else:
            self._add_names(code, names_of(code), globals, role)
        self._reach()
        self._start = Snapshot([*self._constants, *self.guards], dict(self.uses))
        for follower in self._followers:
            follower.extend(self._guards.values())

    def call(self, function: Any, globals: dict[str, Any]) -> bool:
        """The same for each call of a C function. Gives whether it only writes output."""
        owner = function.__self__
        if function is builtins.globals:
            self._add(Guard(Probe(members, globals)))
        elif isinstance(owner, str) and re.search(r"\{[^{}:]*\.", owner):
            add_uses(self.uses, dict.fromkeys(re.findall(r"\w+", owner), Use.WHOLE))
        elif not is_pure(function, role_of(globals)):
            self._miss(name_of(function))
        return function is print

    def _miss(self, what: str) -> None:
        self.unseen = self.unseen or what

    def _note_changes(self) -> None:
        self.changed = self.changed or next((guard.name for guard in self._start.changes()), None)

    def _add(self, guard: Guard) -> None:
        self._guards.setdefault(guard.place, guard)

    def _add_names(self, code: CodeType, names: Names, globals: dict[str, Any], role: Role) -> None:
        add_uses(self.uses, names.uses)
        module = globals.get("__name__")
        is_lookup = code.co_name in _LOOKUPS
        if is_lookup and names.reflections <= {"__dict__", "__getattribute__"}:
            self._lookups |= {code} if names.reflections else set()
        elif names.reflections and (role is Role.USER or module in REFLECTING):
            add_uses(self.uses, ALL)
        if role is not Role.USER:
            return
        if module == "importlib":
            self._miss("importlib")
        for path in names.globals:
            self._add_global(globals, path)
        for name, level in names.imports:
            whole = importlib.util.resolve_name("." * level + name, globals.get("__package__"))
            for imported in (whole, whole.partition(".")[0]):
                self._add(Guard(sys.modules, (imported,)))

    def _add_global(self, globals: dict[str, Any], path: tuple[str, ...]) -> None:
        value, length = globals.get(path[0]), 1
        while isinstance(value, ModuleType) and length < len(path):
            if role_of(vars(value)) is Role.OURS:
                break
            value, length = vars(value).get(path[length]), length + 1
        if value is sys.modules:
            return self._miss("sys.modules")
        self._add(Guard(globals, path[:length]))
        builtin = vars(builtins).get(path[0])
        is_usual = getattr(builtin, "__module__", None) == "builtins" and is_pure(builtin)
        if path[0] not in globals and not is_usual:
            self._add(Guard(builtins, path[:1]))

    def _reach(self) -> None:
        """Follows the guards to classes, modules and the like, and guards their members."""
        self._reached, size = {}, len(self.uses)
        pending = [*self._constants, *self._guards.values()]
        while pending:
            _, referents = _core.fingerprint(tuple(pending), self.uses)
            pending = []
            for value in referents:
                if id(value) not in self._reached:
                    self._reached[id(value)] = value
                    self._judge(value)
                    pending += self._guards_within(value)
        if len(self.uses) > size:
            self._reach()

    def _guards_within(self, value: object) -> list[Guard]:
        found = guards_within(value, self.uses, self._entered)
        new = [guard for guard in found if guard.place not in self._guards]
        for guard in new:
            self._add(guard)
        return new

    def _judge(self, value: Any) -> None:
        if isinstance(value, type):
            methods = (vars(base).get(name) for base in value.__mro__ for name in _LOOKUPS)
            if any(getattr(method, "__code__", None) in self._lookups for method in methods):
                self.uses[value] = Use.WHOLE
        is_named = isinstance(value, type | BuiltinFunctionType)
        if (value if is_named else type(value)).__name__ in REFLECTIVE:
            add_uses(self.uses, ALL)

    def _find_unseen(self) -> None:
        """After the trace, finds what it may have read that is in no key."""
        for value in self._reached.values():
            if isinstance(value, Unseen):
                self._miss(value.what)
            elif isinstance(value, type):
                bases = filter(_is_c_type, value.__mro__)
                self._miss_if(not all(map(is_pure_type, bases)), value)
            elif isinstance(value, BuiltinFunctionType):
                self._miss_if(not is_pure(value) and any(n in self.uses for n in _CALLERS), value)
            elif callable(value) and not isinstance(
                value, _core.Dispatcher | enum.Enum | FunctionType
            ):
                self._miss_if(not is_pure(value), value)
        made = {
            inner for code in self._entered for inner in code.co_consts if inner in self._entered
        }
        for code, role in self._entered.items():
            is_found = code in made or id(code) in self._reached
            if role is Role.USER and not is_found and set(code.co_freevars) - {"__class__"}:
                self._miss(f"the closure of {code.co_qualname}")

    def _miss_if(self, condition: bool, function: object) -> None:
        if condition:
            self._miss(name_of(function))
