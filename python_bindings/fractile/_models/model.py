"""``ft.Model``."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from fractile import _core
from fractile._cache.files import PathLike
from fractile._models.outlines import Outline, Parameters, filled
from fractile._models.schedule import Signature
from fractile._profile.report import Report
from fractile._targets.target import Target
from fractile._types.autograd import link
from fractile._types.errors import ArgumentError
from fractile._types.tensors import is_torch

_MOST_ROWS = 30


class Call(NamedTuple):
    """One step of a model."""

    module: str
    kernel: str
    seconds: float = 0


class Surface(NamedTuple):
    """All that a caller sees of a model."""

    name: str
    signature: Signature
    parameters: Parameters
    returned: Outline
    calls: list[Call]


def _layer_pattern(module: str) -> str:
    return ".".join("*" if part.isdigit() else part for part in module.split("."))


class ModelReport(Report):
    """The time of one call of a model, kernel by kernel."""

    def __init__(self, title: str, calls: list[Call], is_modelled: bool) -> None:
        super().__init__(title, sum(call.seconds for call in calls))
        self._calls, self._is_modelled = calls, is_modelled

    @property
    def calls(self) -> list[Call]:
        """For each call of a kernel, in order: its ``module``, ``kernel`` and ``seconds``."""
        return list(self._calls)

    @property
    def modules(self) -> dict[str, float]:
        """The seconds of each module, with those of the modules inside it."""
        totals: dict[str, float] = {}
        for module, _, seconds in self._calls:
            parts = module.split(".") if module else []
            for name in (".".join(parts[:count]) for count in range(len(parts) + 1)):
                totals[name] = totals.get(name, 0) + seconds
        return totals

    def __repr__(self) -> str:
        times: dict[tuple[str, str], list[float]] = {}
        for module, kernel, seconds in self._calls:
            times.setdefault((_layer_pattern(module), kernel), []).append(seconds)
        ranked = sorted(times.items(), key=lambda row: -sum(row[1]))
        if rest := [seconds for _, own in ranked[_MOST_ROWS:] for seconds in own]:
            ranked[_MOST_ROWS:] = [(("", "the rest"), rest)]
        how = "modelled" if self._is_modelled else "measured"
        return "\n".join(
            [
                f"{self._title}\n  {how} time  {self.seconds * 1e6:,.1f} us\n",
                f"  {'us':>11}{'share':>7}{'calls':>7}  kernel, module",
                *(
                    f"  {sum(own) * 1e6:11,.1f}{sum(own) / (self.seconds or 1):7.0%}{len(own):7}"
                    f"  {kernel}{module and ', '}{module}"
                    for (module, kernel), own in ranked
                ),
            ]
        )


def list_kernels(calls: Sequence[Call], operands: dict[str, str]) -> list[str]:
    """For ``explain``: each kernel with its operands, and the modules that call it."""
    lines = []
    for kernel, count in Counter(call.kernel for call in calls).items():
        modules = dict.fromkeys(_layer_pattern(c.module) for c in calls if c.kernel == kernel)
        lines.append(f"  {count:4} x {kernel}({operands[kernel]})")
        lines += [f"           in {module}" for module in modules if module]
    return lines


class Model:
    """What ``ft.compile_model`` gives, and ``ft.load`` for an exported one. Call it as the module
    that it came from."""

    __module__ = "fractile"

    def __init__(
        self,
        surface: Surface,
        target: Target,
        session: _core.Session,
        explanation: str,
        rebuild: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        """``rebuild`` puts the results in the module's own classes."""
        self._surface, self._target, self._session = surface, target, session
        self._explanation = explanation
        self._rebuild = rebuild or (lambda results: filled(surface.returned, results))
        inputs = surface.signature.inputs
        self._tensors = [i for i, own in enumerate(inputs) if not own.is_number]

    def __repr__(self) -> str:
        names = ", ".join(self._surface.parameters.outlines)
        return f"<ft.Model {self._surface.name}({names}) for {self._target.name!r}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("an ft.Model cannot be pickled or copied; use export() and ft.load()")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = self._surface.parameters.gather(self._surface.name, args, kwargs)
        as_torch = not self._tensors or is_torch(inputs[self._tensors[0]])
        if not any(getattr(x, "requires_grad", False) for x in inputs):
            return self._rebuild(self._run(inputs, as_torch))
        pairs = zip(self._surface.signature.inputs, inputs, strict=True)
        finish = link(self._surface.name, [(own.name, x, True, own.is_written) for own, x in pairs])
        finish(tuple(results := self._run(inputs, as_torch)))
        return self._rebuild(results)

    def _run(self, inputs: list[Any], as_torch: bool) -> list[Any]:
        return self._session.call(inputs, as_torch)

    def _time(self, inputs: list[Any]) -> list[float]:
        if self._target.is_modelled:
            raise ArgumentError._at(
                "a library has no cycle model", "Profile the model that ft.compile_model gives."
            )
        return self._session.time(inputs, len(self._surface.calls))

    def reset(self) -> None:
        """Gives the buffers that calls change the values that they had when it was compiled."""
        self._session.reset()

    def explain(self) -> str:
        """Its memory, and its kernels with the modules that call them."""
        return self._explanation

    def profile(self, /, *args: Any, **kwargs: Any) -> ModelReport:
        """Makes one call, which changes the state as any does, and reports each kernel's time."""
        name, _, parameters, _, calls = self._surface
        times = self._time(parameters.gather(name, args, kwargs))
        timed = [call._replace(seconds=own) for call, own in zip(calls, times, strict=True)]
        return ModelReport(f"{name} on {self._target}", timed, self._target.is_modelled)

    def export(self, path: PathLike) -> None:
        """Writes a shared library, its C header, and its weights as a safetensors file."""
        raise ArgumentError._at("this model is a library already", "Copy its files.")
