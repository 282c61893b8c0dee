"""``ft.autotune``: picks among the user's own constants."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fractile import _core
from fractile._cache import records
from fractile._cache.programs import get_tuned_program
from fractile._guards.names import Guard
from fractile._jit.compiled import Compiled
from fractile._jit.dispatch import Args, Argument, Entry, Kwargs
from fractile._jit.kernel import Kernel
from fractile._targets.choice import resolve_target
from fractile._tuning.contest import Contest
from fractile._tuning.rig import Rig
from fractile._types.annotations import Scalar, Tensor
from fractile._types.errors import ArgumentError
from fractile._types.tiling import Tiling, show


class _Open(Argument):
    """An argument that the call left out. It holds the first of its values."""

    __slots__ = ()


def _label(value: object) -> bool | int | str:
    """How a record names a value, in any process."""
    is_plain = isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63)
    return value if is_plain else re.sub(" at 0x[0-9a-f]+", "", repr(value))  # type: ignore[return-value]


class _Autotuned(Kernel):
    _values: Mapping[str, list[Any]]

    def _bind(self, args: Args, kwargs: Kwargs) -> list[Argument]:
        given = {*self._parameters.names[: min(len(args), self._parameters.positional)], *kwargs}
        missing = {name: values[0] for name, values in self._values.items() if name not in given}
        arguments = super()._bind(args, kwargs | missing)
        return [_Open(*each) if each.name in missing else each for each in arguments]

    def _specialise(self, arguments: list[Argument]) -> Entry:
        entry = super()._specialise(self._settled(arguments))
        return entry._replace(guards=(*entry.guards, Guard(self._values)))

    def _compile(self, arguments: list[Argument]) -> Compiled:
        return super()._compile(self._settled(arguments))

    def _text(self, arguments: list[Argument]) -> str:
        return super()._text(self._settled(arguments))

    def _settled(self, arguments: list[Argument]) -> list[Argument]:
        """With the winning values: from the record, or else from trials if there is data."""
        target = resolve_target(self._target)
        names = [argument.name for argument in arguments if isinstance(argument, _Open)]
        if not names or not target.compiles:
            return arguments
        calls: dict[Tiling, list[Argument]] = {}
        texts: dict[Tiling, str] = {}
        failures: dict[Tiling, Exception] = {}
        for values in itertools.product(*(self._values[name] for name in names)):
            chosen = dict(zip(names, values, strict=True))
            label = Tiling(**{name: _label(value) for name, value in chosen.items()})
            if label in calls:
                label = Tiling(**label, **{"#": len(calls)})
            calls[label] = [Argument(n, p, chosen.get(n, value)) for n, p, value in arguments]
            try:
                texts[label] = self._trace(calls[label]).text
            except Exception as error:
                failures[label] = error
        if not texts:
            raise next(iter(failures.values()))
        record = records.blank([*texts.values(), *map(show, texts)], self._name, target)
        if (best := records.best_of(record["key"])) in texts:
            return calls[best]
        if any(isinstance(argument.value, Tensor | Scalar) for argument in arguments):
            return calls[next(iter(texts))]
        rig = Rig(self._snapshots(calls[next(iter(texts))]), target, _core.get_num_threads())
        contest = Contest(rig, record, failures)
        return calls[contest.run(texts, lambda text: get_tuned_program(text, target, self._tiling))]


def autotune(**values: Iterable[Any]) -> Callable[[Kernel], Kernel]:
    """Goes above ``@ft.jit``, and gives the values to try for some compile-time parameters.

    At the first call for each signature, every combination is checked and timed on copies of the
    arguments. The first is the default. A parameter that the call passes is not tuned.
    """
    for name, listed in values.items():
        if isinstance(listed, str) or not isinstance(listed, Iterable):
            raise ArgumentError._at(f"autotune takes a list of values for '{name}', not {listed!r}")
    lists = {name: list(listed) for name, listed in values.items()}

    def decorate(kernel: Kernel) -> Kernel:
        if type(kernel) not in (Kernel, _Autotuned):
            raise ArgumentError._at(
                f"autotune takes a kernel, not {kernel!r}", "Put it above @ft.jit."
            )
        for name, listed in lists.items():
            if name not in kernel._parameters.names:
                raise ArgumentError._at(f"{kernel._name} has no parameter '{name}' to tune")
            if not listed:
                raise ArgumentError._at(f"autotune has no values for '{name}'")
            if kernel._annotations[name].takes_scalars or any(map(_core.is_tensor, listed)):
                raise ArgumentError._at(f"'{name}' is passed at run time, so it cannot be tuned")
        tuned = kernel._copy(_Autotuned)
        tuned._values = {**getattr(kernel, "_values", {}), **lists}
        # A default of the function's must not look like a value that the call chose.
        defaults = {n: value for n, value in kernel._parameters.defaults.items() if n not in lists}
        tuned._parameters = kernel._parameters._replace(defaults=defaults)
        return tuned

    return decorate
