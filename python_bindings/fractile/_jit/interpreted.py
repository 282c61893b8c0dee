"""What ``kernel.compile`` gives on the ``interpret`` target."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from fractile._jit.compiled import Compiled
from fractile._jit.dispatch import Args, Argument, Entry, Kwargs, require_data
from fractile._language.calls import Parameter
from fractile._profile.report import Report
from fractile._targets.target import Target
from fractile._types.errors import ArgumentError


class Interpreted(Compiled):
    """It keeps the constants, and runs the function's lines at each call."""

    def __init__(
        self,
        name: str,
        target: Target,
        parameters: list[Parameter],
        defaults: Mapping[str, object],
        run: Callable[[list[Any]], object],
        trace: Callable[[], str],
    ) -> None:
        self._run, self._trace = run, trace
        self._declare(name, target, parameters, defaults)

    def __reduce__(self) -> tuple[Any, ...]:
        declared = self._name, self._target, self._expected, self._defaults
        return Interpreted, (*declared, self._run, self._trace)

    def ir(self, stage: str = "tile") -> str:
        if stage != "tile":
            raise ArgumentError._at(
                f"the interpreter has no stage {stage!r}", 'Use "tile", or another target.'
            )
        return self._trace()

    def explain(self) -> str:
        return f"{self._name} on {self._target}:\n  each line runs in NumPy, and nothing is fused"

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        self._require_model(compute)
        start = time.perf_counter()
        self(*args, **kwargs)
        return Report(f"{self._name} on {self._target}", time.perf_counter() - start)

    def _specialise(self, arguments: list[Argument]) -> Entry:
        self._describe(arguments)
        return Entry(None)

    def _interpret(self, args: Args, kwargs: Kwargs) -> object:
        arguments = self._bind(args, kwargs)
        require_data(arguments)
        return self._run([argument.value for argument in arguments])
