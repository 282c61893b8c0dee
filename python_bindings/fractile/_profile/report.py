"""What ``kernel.profile`` gives."""

import json
import os
from collections import Counter
from html import escape
from pathlib import Path

from fractile._profile.model import PIPES, Model, timeline_svg, trace_events


class Report:
    """The time of one run. On the CPU it is measured."""

    def __init__(self, title: str, seconds: float) -> None:
        self._title = title
        self._seconds = seconds

    @property
    def seconds(self) -> float:
        return self._seconds

    def __repr__(self) -> str:
        return f"{self._title}\n  measured time  {self.seconds * 1e6:,.1f} us"


def _size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.1f} KiB"


class CubeReport(Report):
    """The time of one run on the cube, which is modelled, and where it went."""

    def __init__(self, title: str, model: Model) -> None:
        super().__init__(title, model.cycles / model.hertz)
        self._model = model

    @property
    def cycles(self) -> int:
        """From the start of the launch to the end of the last pipe."""
        return round(self._model.cycles)

    @property
    def pipes(self) -> dict[str, float]:
        """The fraction of that time each pipe is busy, averaged over the cores that use it."""
        model = self._model
        return {
            pipe: sum(work.cycles for work in model.works if work.pipe == pipe)
            / (max(model.cores[pipe], 1) * model.cycles)
            for pipe in PIPES
        }

    @property
    def buffers(self) -> dict[str, int]:
        """The most bytes that any core uses of each buffer."""
        return dict(self._model.peaks)

    @property
    def bytes_moved(self) -> dict[str, int]:
        """The bytes along each path, such as "GM to L1", and those that reach "HBM"."""
        moved: Counter[str] = Counter()
        for work in self._model.works:
            moved[work.what] += work.bytes
        return {**+moved, "HBM": self._model.hbm_bytes}

    @property
    def lines(self) -> dict[str, dict[str, float]]:
        """For each "file:line", the seconds that it keeps each pipe of one core busy."""
        model = self._model
        lines: dict[str, dict[str, float]] = {}
        for place, pipe, _, cycles, _ in sorted(model.works):
            pipes = lines.setdefault(str(place), {})
            pipes[pipe] = pipes.get(pipe, 0) + cycles / model.cores[pipe] / model.hertz
        return lines

    @property
    def bound(self) -> str:
        """What takes most of the time: a pipe, "HBM", "launch", or "latency" if nothing does."""
        model = self._model
        launch = model.launch_cycles / model.cycles
        hbm = model.hbm_bytes / model.hbm_bytes_per_second / self.seconds
        shares = self.pipes | {"HBM": hbm, "launch": launch}
        busiest = max(shares, key=shares.__getitem__)
        # A pipe that waits for HBM counts as busy, but is not the cause.
        if busiest == "MTE2" and hbm > 0.85 * shares[busiest]:
            return "HBM"
        return busiest if shares[busiest] > (1 - launch) * 2 / 3 else "latency"

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline as Chrome trace JSON, which Perfetto opens."""
        model = self._model
        notes = {"kernel": self._title, "complete": model.has_all_spans}
        trace = {
            "traceEvents": list(trace_events(model)),
            "displayTimeUnit": "ns",
            "otherData": notes,
        }
        Path(path).write_text(json.dumps(trace), encoding="utf-8")

    def svg(self) -> str:
        """A drawing of the first cores' pipes over time."""
        return timeline_svg(self._model)

    def _repr_svg_(self) -> str:
        return self.svg()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>{self.svg()}"

    def __repr__(self) -> str:
        model = self._model
        rows = [
            self._title,
            f"  modelled time  {self.seconds * 1e6:,.1f} us, {self.cycles:,} cycles",
            f"  bound by       {self.bound}",
            "\n  pipe   busy  cores",
        ]
        rows += [
            f"  {pipe:5}{busy:6.0%}{model.cores[pipe]:7}"
            for pipe, busy in self.pipes.items()
            if busy
        ]
        rows.append(f"\n  {'buffer':6}{'peak':>12}{'of':>12}")
        rows += [
            f"  {name:6}{_size(peak):>12}{_size(model.capacities[name]):>12}"
            for name, peak in self.buffers.items()
            if peak
        ]
        rows.append(f"\n  {'path':11}{'moved':>13}")
        rows += [f"  {path:11}{_size(count):>13}" for path, count in self.bytes_moved.items()]
        rows.append("\n  busy time by line, in us")
        rows += [
            f"  {place}  " + ", ".join(f"{pipe} {time * 1e6:,.1f}" for pipe, time in pipes.items())
            for place, pipes in self.lines.items()
        ]
        return "\n".join(rows)
