"""The raw findings of the cycle model, and the pictures drawn from them."""

from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

from fractile._types.errors import Place


class Work(NamedTuple):
    """The instructions of one kind at one source line, summed over the cores."""

    place: Place
    pipe: str
    what: str
    cycles: float
    bytes: int


class Span(NamedTuple):
    unit: str
    core: int
    work: Work
    start: float
    end: float


class Model(NamedTuple):
    """Times are in cycles."""

    chip: str
    hertz: float
    hbm_bytes_per_second: float
    cycles: float
    launch_cycles: float
    hbm_bytes: int
    peaks: dict[str, int]
    capacities: dict[str, int]
    # The cores on which each pipe did anything.
    cores: dict[str, int]
    works: list[Work]
    spans: list[Span]
    has_all_spans: bool

    @classmethod
    def from_core(cls, fields: dict[str, Any]) -> "Model":
        works = [Work(Place(file, line), *rest) for file, line, *rest in fields.pop("lines")]
        spans = [
            Span(unit, core, works[number], start, end)
            for unit, core, number, start, end in fields.pop("spans")
        ]
        return cls(**fields, works=works, spans=spans)

    def microseconds(self, cycles: float) -> float:
        return cycles / self.hertz * 1e6


# In the order that data flows.
_COLOURS = {
    "MTE2": "#2a6fb0",
    "MTE1": "#5fb0c9",
    "M": "#e08a1e",
    "V": "#3a9a5c",
    "FIX": "#9a4fb0",
    "MTE3": "#b0506a",
}
PIPES = list(_COLOURS)


def trace_events(model: Model) -> Iterator[dict[str, object]]:
    """Chrome's trace events: a process for each core, and a thread for each of its pipes."""
    cores = sorted({(span.unit, span.core) for span in model.spans})
    pids = {core: pid for pid, core in enumerate(cores, start=1)}

    def track(unit: str, core: int, pipe: str) -> dict[str, int]:
        pid = pids[unit, core]
        return {"pid": pid, "tid": 1000 + pid * len(PIPES) + PIPES.index(pipe)}

    for (unit, core), pid in pids.items():
        name = {"name": f"{unit} core {core}"}
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": name}
    for unit, core, pipe in sorted({(s.unit, s.core, s.work.pipe) for s in model.spans}):
        name = {"name": pipe}
        yield {"ph": "M", "name": "thread_name", "args": name, **track(unit, core, pipe)}
    for unit, core, work, start, end in model.spans:
        # Whole nanoseconds, which viewers round to, so that neighbours never seem to overlap.
        first, last = (round(model.microseconds(cycles) * 1e3) for cycles in (start, end))
        yield {
            "ph": "X",
            "name": work.what,
            "ts": first / 1e3,
            "dur": (last - first) / 1e3,
            "args": {"source": str(work.place)},
        } | track(unit, core, work.pipe)


def _merged(spans: list[Span], gap: float) -> Iterator[Span]:
    """Joins neighbours of one kind that are too close to tell apart."""
    current = spans[0]
    for span in spans[1:]:
        if span.start - current.end < gap and span.work == current.work:
            current = current._replace(end=span.end)
        else:
            yield current
            current = span
    yield current


def timeline_svg(model: Model) -> str:
    """The pipes of the first cube core and the first vector core, over the whole launch."""
    left, width, pitch = 110, 800, 22
    scale = width / model.cycles
    rows: dict[tuple[str, int], list[Span]] = {}
    for span in model.spans:
        if span.core == 0:
            rows.setdefault((span.unit, PIPES.index(span.work.pipe)), []).append(span)

    bottom = 8 + pitch * len(rows)
    shapes = []
    for row, ((unit, pipe), spans) in enumerate(sorted(rows.items())):
        y = 8 + pitch * row
        shapes.append(
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{unit} {PIPES[pipe]}</text>'
        )
        shapes += [
            f'<rect x="{left + start * scale:.2f}" y="{y}" width="{(end - start) * scale:.2f}" '
            f'height="{pitch - 4}" fill="{_COLOURS[work.pipe]}">'
            f"<title>{escape(f'{work.what} at {work.place}')}</title></rect>"
            for _, _, work, start, end in _merged(spans, gap=0.01 / scale)
        ]
    shapes.append(f'<path d="M{left} {bottom}h{width}" stroke="gray"/>')
    shapes += [
        f'<text x="{left + width * quarter / 4}" y="{bottom + 15}" text-anchor="middle">'
        f"{model.microseconds(model.cycles) * quarter / 4:.1f} us</text>"
        for quarter in range(5)
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 40}" '
        f'height="{bottom + 24}" font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
    )
