"""The Python half of the cached call: what the compiled dispatcher looks up."""

import inspect
import weakref
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from fractile import _core
from fractile._guards.names import Guard, Uses, add_uses
from fractile._guards.tracing import Traced
from fractile._guards.values import Unseen
from fractile._types.annotations import Scalar, Tensor
from fractile._types.errors import ArgumentError, BindingError
from fractile._types.logs import warn_once

_MOST_KEYS = 512
_MOST_ENTRIES_PER_KEY = 8

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Entry(NamedTuple):
    """A program, good while its guards read what they did. The dispatcher reads by position."""

    # None for the interpreter.
    program: _core.Program | None
    guards: tuple[Guard, ...] = ()
    expected: bytes = b""
    on_launch: Callable[[], None] | None = None
    # The objects whose addresses are in the key or in `expected`.
    referents: tuple[object, ...] = ()
    # The trace behind it, until the entry is stored.
    traced: Traced | None = None


class Parameters(NamedTuple):
    """Enough of a signature for the dispatcher to put arguments in order."""

    names: tuple[str, ...]
    defaults: dict[str, object]
    positional: int
    # Whether each takes a run-time number; then the same for *args and for **kwargs.
    scalars: tuple[bool, ...]
    # What any trace so far has used of an object. It only ever grows.
    uses: Uses


class Argument(NamedTuple):
    name: str
    parameter: inspect.Parameter
    value: Any


def _is_variadic(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


_C = TypeVar("_C", bound="Cached")
_callables: "weakref.WeakSet[Cached]" = weakref.WeakSet()


def forget_calls() -> None:
    """Makes each kernel look for its programs again, as it must after tuning."""
    for each in list(_callables):
        each._entries = {}


class Cached(_core.Dispatcher):
    """A callable that runs a program chosen by its arguments, and remembers the choice."""

    def __init__(
        self, name: str, signature: inspect.Signature, scalars: Collection[str], varies: bool
    ) -> None:
        """``scalars`` names the parameters that take run-time numbers. ``varies`` is whether any
        does, or has a dynamic axis."""
        # No keyword matches the name that a positional-only parameter gets here.
        named = {
            f"/{name}" if p.kind is p.POSITIONAL_ONLY else name: p
            for name, p in signature.parameters.items()
            if not _is_variadic(p)
        }
        self._name = name
        self._signature = signature
        self._parameters = Parameters(
            tuple(named),
            {name: p.default for name, p in named.items() if p.default is not p.empty},
            sum(p.kind is not p.KEYWORD_ONLY for p in named.values()),
            (
                *(p.name in scalars for p in named.values()),
                *(
                    any(p.kind is kind and p.name in scalars for p in signature.parameters.values())
                    for kind in (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
                ),
            ),
            {},
        )
        # By the key of a call without its sizes: a `Parameter.plan` for each tensor and scalar,
        # and the objects whose addresses are in that key.
        self._plans: dict[bytes, tuple[Args, Args]] | None = {} if varies else None
        self._entries: dict[bytes, tuple[Entry, ...]] = {}
        _callables.add(self)

    def _copy(self, cls: type[_C]) -> _C:
        """The same callable as a ``cls``, with no call remembered."""
        copy = cls.__new__(cls)
        copy.__setstate__(self.__getstate__())
        return copy

    def __getstate__(self) -> dict[str, Any]:
        plans: object = None if self._plans is None else {}
        parameters = self._parameters._replace(uses={})
        return vars(self) | {"_plans": plans, "_entries": {}, "_parameters": parameters}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _callables.add(self)

    def __setattr__(self, name: str, value: object) -> None:
        """A trace may have looked for a public attribute that was not there."""
        if not name.startswith("_"):
            forget_calls()
        super().__setattr__(name, value)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        raise NotImplementedError

    def _plan(self, arguments: list[Argument]) -> Args:
        raise NotImplementedError

    def _differentiate(self, args: Args, kwargs: Kwargs) -> object:
        """Makes a call whose gradient is wanted, or gives ``NotImplemented``."""
        return NotImplemented

    def _interpret(self, args: Args, kwargs: Kwargs) -> object:
        """Makes a call whose entry has no program."""
        raise NotImplementedError

    def _inline(self, args: Args, kwargs: Kwargs) -> object:
        """Stands for a call that is made while a kernel is being traced."""
        raise NotImplementedError

    def _bind(self, args: Args, kwargs: Kwargs) -> list[Argument]:
        """The arguments in the dispatcher's order: named, extra positional, extra keyword."""
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise BindingError._at(f"{self._name}(): {error}") from None
        bound.apply_defaults()
        named, extra = [], []
        for name, value in bound.arguments.items():
            parameter = self._signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                extra += [Argument(f"{name}[{i}]", parameter, v) for i, v in enumerate(value)]
            elif parameter.kind is parameter.VAR_KEYWORD:
                extra += [Argument(key, parameter, v) for key, v in value.items()]
            else:
                named.append(Argument(name, parameter, value))
        return named + extra

    def _add_plan(self, key: bytes, referents: Args, args: Args, kwargs: Kwargs) -> Args:
        arguments = self._bind(args, kwargs)
        require_data(arguments)
        plan = self._plan(arguments)
        kept = list((self._plans or {}).items())[-_MOST_KEYS:]
        self._plans = dict([*kept, (key, (plan, referents))])
        return plan

    def _miss(self, args: Args, kwargs: Kwargs) -> Entry:
        arguments = self._bind(args, kwargs)
        require_data(arguments)
        entry = self._specialise(arguments)
        traced = entry.traced
        if traced:
            add_uses(self._parameters.uses, traced.reads.uses)
        if not (reason := traced and traced.why_not_lasting):
            key, expected, referents = _core.describe_call(self, args, kwargs, entry.guards)
            unseen = [each.what for each in referents if isinstance(each, Unseen)]
            reason = (unseen and f"it depends on {unseen[0]}") or None
        if reason:
            warn_once(f"{self!r} is traced again at each call, since {reason}")
        # Another thread may have changed something while this one compiled.
        elif not traced or traced.reads.still_hold():
            self._store(key, entry._replace(expected=expected, referents=referents, traced=None))
        return entry

    def _store(self, key: bytes, entry: Entry) -> None:
        self._entries[key] = (entry, *self._entries.get(key, ()))[:_MOST_ENTRIES_PER_KEY]
        for oldest in list(self._entries)[:-_MOST_KEYS]:
            self._entries.pop(oldest, None)


def unbind(arguments: list[Argument]) -> tuple[Args, Kwargs]:
    """The call that binds to ``arguments``."""
    by_keyword = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD)
    return (
        tuple(a.value for a in arguments if a.parameter.kind not in by_keyword),
        {a.name: a.value for a in arguments if a.parameter.kind in by_keyword},
    )


def require_data(arguments: list[Argument]) -> None:
    for name, _, value in arguments:
        if isinstance(value, Tensor | Scalar):
            raise ArgumentError._at(
                f"argument '{name}' is an ft.{type(value).__name__}, which holds no data",
                "Pass an array, or use compile() or profile(compute=False).",
            )
