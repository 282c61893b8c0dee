"""What ``kernel.profile`` gives."""

import json
import os
from collections import Counter
from html import escape
from pathlib import Path

from fractile._profile.model import PIPES, Model, Phase
from fractile._profile.pictures import timeline_svg, trace_events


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


def show_bytes(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.1f} KiB"


def _line_list(places: tuple[str, ...]) -> str:
    """Such as "model.py:4, 5, 9"."""
    files: dict[str, list[str]] = {}
    for place in places:
        file, _, line = place.rpartition(":")
        files.setdefault(Path(file).name, []).append(line)
    return "; ".join(f"{file}:{', '.join(lines)}" for file, lines in files.items())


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
    def phases(self) -> list[Phase]:
        """For each phase its ``seconds``, source ``lines`` and ``cores`` in use."""
        return list(self._model.phases)

    @property
    def peak_share(self) -> float:
        """The arithmetic of the matmuls, over what the cube cores could do in that time."""
        return self._model.peak_cycles / self._model.cycles

    @property
    def hbm_share(self) -> float:
        """The bytes to and from HBM, over what its nominal bandwidth moves in that time."""
        return self._model.hbm_bytes / self._model.hbm_bytes_per_second / self.seconds

    def _busy(self, pipe: str, units: tuple[str, ...] = ("cube", "vector")) -> float:
        model = self._model
        cycles = sum(w.cycles for w in model.works if w.pipe == pipe and w.unit in units)
        cores = sum(model.cores.get((unit, pipe), 0) for unit in units)
        return cycles / (max(cores, 1) * model.cycles)

    @property
    def pipes(self) -> dict[str, float]:
        """The fraction of that time each pipe is busy, averaged over the cores that use it."""
        return {pipe: self._busy(pipe) for pipe in PIPES}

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
        for place, unit, pipe, _, cycles, _ in sorted(model.works):
            pipes = lines.setdefault(str(place), {})
            pipes[pipe] = pipes.get(pipe, 0) + cycles / model.cores[unit, pipe] / model.hertz
        return lines

    @property
    def bound(self) -> str:
        """What takes most of the time: a pipe, "HBM", "launch", or "latency" if nothing does."""
        model = self._model
        launch = model.launch_cycles / model.cycles
        hbm = model.hbm_cycles / model.cycles
        shares = {p: max(self._busy(p, (unit,)) for unit in model.chip_cores) for p in PIPES}
        shares |= {"HBM": hbm, "launch": launch}
        busiest = max(shares, key=shares.__getitem__)
        # A pipe that waits for HBM counts as busy, but is not the cause.
        if busiest in ("MTE2", "MTE3") and hbm > 0.85 * shares[busiest]:
            return "HBM"
        return busiest if shares[busiest] > (1 - launch) * 2 / 3 else "latency"

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline as Chrome trace JSON, which Perfetto opens.

        It covers the whole run. Beyond 100,000 instructions, cores get summaries instead.
        """
        model = self._model
        is_exact = not any(span.is_summary for span in model.spans)
        notes = {"kernel": self._title, "complete": is_exact}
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

    def _phase_rows(self) -> list[str]:
        """Phases of the same lines, as a loop makes them, share a row."""
        alike: dict[tuple[str, ...], list[Phase]] = {}
        for phase in self._model.phases:
            alike.setdefault(tuple(phase.lines), []).append(phase)
        return [f"\n  {'phases':>6}{'us':>11}{'cube':>6}{'vector':>8}  lines"] + [
            f"  {len(phases):6,}{sum(phase.seconds for phase in phases) * 1e6:11,.1f}"
            f"{max(phase.cube_cores for phase in phases):6}"
            f"{max(phase.vector_cores for phase in phases):8}  {_line_list(lines)}"
            for lines, phases in alike.items()
        ]

    def __repr__(self) -> str:
        model = self._model
        barriers = max(len(model.phases) - 1, 0)
        rows = [
            self._title,
            f"  modelled time  {self.seconds * 1e6:,.1f} us, {self.cycles:,} cycles",
            f"  bound by       {self.bound}",
            f"  share of       peak {self.peak_share:.0%}, HBM {self.hbm_share:.0%}",
            f"  phases         {len(model.phases):,}, with {barriers:,}"
            f" barrier{'s' * (barriers != 1)} across all cores",
            *self._phase_rows(),
            "\n  pipe          busy  cores",
        ]
        rows += [
            f"  {unit:7}{pipe:5}{self._busy(pipe, (unit,)):6.0%}{count:7} of {most}"
            for unit, most in model.chip_cores.items()
            for pipe in PIPES
            if (count := model.cores.get((unit, pipe)))
        ]
        rows.append(f"\n  {'buffer':6}{'peak':>12}{'of':>12}")
        rows += [
            f"  {name:6}{show_bytes(peak):>12}{show_bytes(model.capacities[name]):>12}"
            for name, peak in self.buffers.items()
            if peak
        ]
        rows.append(f"\n  {'path':11}{'moved':>13}")
        rows += [f"  {path:11}{show_bytes(count):>13}" for path, count in self.bytes_moved.items()]
        rows.append("\n  busy time by line, in us")
        rows += [
            f"  {place}  " + ", ".join(f"{pipe} {time * 1e6:,.1f}" for pipe, time in pipes.items())
            for place, pipes in self.lines.items()
        ]
        return "\n".join(rows)
