"""The table, with a bar for each ratio, and the same as an SVG chart."""

import statistics
from html import escape

from bench.timing import Row

_BAR_PER_UNIT = 16
_COLOURS = ("#2a6fb0", "#e08a1e", "#3a9a5c", "#9a4fb0")


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def print_heading(suite: str, threads: int) -> None:
    print(f"\n{suite}, {_threads(threads)}")
    print(f"{'case':32}{'':12}{'ours':>11}{'peer':>12} {'':14}{'peak':>5}{'ratio':>7}")


def print_row(row: Row) -> None:
    bar = ("#" * round(min(row.ratio, 2.5) * _BAR_PER_UNIT)).ljust(_BAR_PER_UNIT)
    print(
        f"{row.case:32}{row.variant:12}{_duration(row.seconds):>11}"
        f"{_duration(row.peer_seconds):>12} {row.peer:14}"
        f"{'' if row.peak is None else f'{row.peak:.0%}':>5}{row.ratio:7.2f}"
        f"  {bar[:_BAR_PER_UNIT]}|{bar[_BAR_PER_UNIT:]}",
        flush=True,
    )


def print_summary(rows: list[Row]) -> None:
    for variant in dict.fromkeys(row.variant for row in rows):
        ratios = [row.ratio for row in rows if row.variant == variant]
        if len(ratios) > 1:
            mean = statistics.geometric_mean(ratios)
            print(f"{variant}: geometric mean {mean:.2f}, lowest {min(ratios):.2f}")


def chart(rows: list[Row]) -> str:
    """One bar for each row, grouped by case, with a line at the peer's speed."""
    left, unit, thickness = 250, 240, 9
    variants = list(dict.fromkeys(row.variant for row in rows))
    shapes, y, last_group = [], 30, None
    for row in rows:
        group = f"{row.case}, {_threads(row.threads)}"
        if group != last_group:
            y, last_group = y + 6, group
            shapes.append(
                f'<text x="{left - 6}" y="{y + 9}" text-anchor="end">{escape(group)}</text>'
            )
        width = min(row.ratio, 2) * unit
        colour = _COLOURS[variants.index(row.variant) % len(_COLOURS)]
        shapes.append(
            f'<rect x="{left}" y="{y}" width="{width:.0f}" height="{thickness - 1}" '
            f'fill="{colour}"/><text x="{left + width + 4:.0f}" y="{y + 7}" font-size="8">'
            f"{row.ratio:.2f} {escape(row.variant)}</text>"
        )
        y += thickness
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + 2 * unit + 90}" '
            f'height="{y + 10}" font-family="sans-serif" font-size="11">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            f'<path d="M{left + unit} 24V{y + 4}" stroke="black" stroke-dasharray="3"/>',
            f'<text x="{left + unit}" y="18" text-anchor="middle">as fast as the peer</text>',
            "</svg>\n",
        ]
    )
