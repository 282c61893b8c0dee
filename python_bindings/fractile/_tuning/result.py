"""What ``kernel.tune`` gives."""

import itertools
from dataclasses import dataclass
from typing import Any

from fractile._cache.records import Trial
from fractile._types.errors import ArgumentError
from fractile._types.tiling import Tiling, show

_ROWS = 10


@dataclass(frozen=True, repr=False)
class TuningResult:
    """The first trial is the default. Times are measured on the CPU and modelled on the cube."""

    __module__ = "fractile"

    title: str
    best: Tiling
    best_seconds: float
    default_seconds: float
    trials: list[Trial]

    def _row(self, label: str, tiling: Tiling, seconds: float) -> str:
        default = self.trials[0].tiling
        changes = {name: value for name, value in tiling.items() if default.get(name) != value}
        gain = self.default_seconds / seconds
        return f"  {label:8}{seconds * 1e6:12,.1f}{gain:7.2f}  {show(changes or tiling)}"

    def __repr__(self) -> str:
        rejected = [trial for trial in self.trials if trial.problem]
        ranked = sorted(enumerate(self.trials), key=lambda entry: entry[1].seconds)[:_ROWS]
        return "\n".join(
            [
                f"{self.title}: {len(self.trials)} trials, {len(rejected)} rejected",
                f"  {'trial':8}{'us':>12}{'gain':>7}  what differs from the default",
                self._row("default", self.trials[0].tiling, self.default_seconds),
                self._row("winner", self.best, self.best_seconds),
                *(self._row(str(i), t.tiling, t.seconds) for i, t in ranked if i and not t.problem),
                *(f"  rejected: {show(t.tiling)}: {t.problem}" for t in rejected[:_ROWS]),
            ]
        )

    def plot(self, axes: Any = None) -> Any:
        """Draws each trial's time and the best so far, on Matplotlib axes, which it gives."""
        if axes is None:
            try:
                from matplotlib import pyplot
            except ImportError:
                raise ArgumentError._at("plot needs Matplotlib", "Install matplotlib.") from None
            _, axes = pyplot.subplots()
        times = [trial.seconds * 1e6 for trial in self.trials]
        axes.plot(times, ".", label="trials")
        axes.plot(
            list(itertools.accumulate(times, min)), drawstyle="steps-post", label="best so far"
        )
        axes.axhline(self.default_seconds * 1e6, linestyle="--", color="gray", label="default")
        axes.set(title=self.title, xlabel="trial", ylabel="microseconds", yscale="log")
        axes.legend()
        return axes
