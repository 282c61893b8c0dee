"""The timeline of a run on the cube, as a trace and as a drawing."""

import itertools
from collections.abc import Iterator
from html import escape

from fractile._profile.model import PIPES, Model, Span

_MOST_BARS = 1600

_COLOURS = {
    "MTE2": "#2a6fb0",
    "MTE1": "#5fb0c9",
    "M": "#e08a1e",
    "V": "#3a9a5c",
    "FIX": "#9a4fb0",
    "MTE3": "#b0506a",
}


def trace_events(model: Model) -> Iterator[dict[str, object]]:
    """Chrome's trace events: a process for each core, and a thread for each of its pipes."""
    cores = sorted({(span.work.unit, span.core) for span in model.spans})
    pids = {core: pid for pid, core in enumerate(cores, start=1)}

    def track(unit: str, core: int, pipe: str) -> dict[str, int]:
        pid = pids[unit, core]
        return {"pid": pid, "tid": 1000 + pid * len(PIPES) + PIPES.index(pipe)}

    for (unit, core), pid in pids.items():
        name = {"name": f"{unit} core {core}"}
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": name}
    for unit, core, pipe in sorted({(s.work.unit, s.core, s.work.pipe) for s in model.spans}):
        name = {"name": pipe}
        yield {"ph": "M", "name": "thread_name", "args": name, **track(unit, core, pipe)}
    for core, work, start, end, is_summary in model.spans:
        # Whole nanoseconds, which viewers round to, so that neighbours never seem to overlap.
        first, last = (round(model.microseconds(cycles) * 1e3) for cycles in (start, end))
        yield {
            "ph": "X",
            "name": f"summary, mostly {work.what}" if is_summary else work.what,
            "ts": first / 1e3,
            "dur": (last - first) / 1e3,
            "args": {"source": str(work.place)},
        } | track(work.unit, core, work.pipe)


def _drawable(spans: list[Span], pixel: float) -> Iterator[Span]:
    """If there are too many to see, those that start within one pixel become a summary."""
    if len(spans) <= _MOST_BARS:
        yield from spans
        return
    for _, group in itertools.groupby(spans, lambda span: span.start // pixel):
        first, *rest = group
        busy = sum(span.end - span.start for span in rest)
        yield first._replace(end=first.end + busy, is_summary=True)


def timeline_svg(model: Model) -> str:
    """The pipes of the first cube core and the first vector core, over the whole launch."""
    left, width, pitch = 110, 800, 22
    scale = width / model.cycles
    rows: dict[tuple[str, int], list[Span]] = {}
    for span in model.spans:
        if span.core == 0:
            rows.setdefault((span.work.unit, PIPES.index(span.work.pipe)), []).append(span)
    rows = {row: list(_drawable(spans, 1 / scale)) for row, spans in rows.items()}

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
            for _, work, start, end, _ in spans
        ]
    shapes.append(f'<path d="M{left} {bottom}h{width}" stroke="gray"/>')
    shapes += [
        f'<text x="{left + width * quarter / 4}" y="{bottom + 15}" text-anchor="middle">'
        f"{model.microseconds(model.cycles) * quarter / 4:.1f} us</text>"
        for quarter in range(5)
    ]
    if any(spans[0].is_summary for spans in rows.values()):
        bottom += 16
        shapes.append(
            f'<text x="{left}" y="{bottom + 15}" fill="gray">Too many instructions to draw: '
            "each bar is a pipe's busy time in one stretch.</text>"
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 40}" '
        f'height="{bottom + 24}" font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
    )
