"""A transposed convolution as several plain ones."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fractile._language.index import Size
from fractile._language.tile import Shape
from fractile._language.windows import Slide


class Phase(NamedTuple):
    """Every stride-th element along an axis of the input. They all meet the same taps, so their
    gradient is a convolution of dy with stride 1, and no zeros are multiplied."""

    elements: slice
    taps: slice
    # Over dy. Its taps run against the filter's.
    slide: Slide


def _phases(slide: Slide, size: Size) -> Iterator[Phase]:
    """Those that any tap meets."""
    common = math.gcd(slide.stride, slide.dilation)
    period, dilation = slide.stride // common, slide.dilation // common
    for tap in range(min(period, slide.taps)):
        shift, first = divmod(tap * slide.dilation - slide.before, slide.stride)
        taps = len(range(tap, slide.taps, period))
        # Element i reads dy from i - shift downwards. The last is at most this far beyond dy.
        beyond = slide.reach - 1 - slide.before - slide.after + slide.stride - 1 - first
        after = max(beyond // slide.stride, 0) - shift
        if isinstance(size, int):
            after = len(range(first, size, slide.stride)) - int(slide.positions(size)) - shift
        if not isinstance(size, int) or first < size:
            over_dy = Slide(taps, 1, dilation, (taps - 1) * dilation + shift, after)
            yield Phase(slice(first, None, slide.stride), slice(tap, None, period), over_dy)


def phases_of(slides: Sequence[Slide], sizes: Shape) -> tuple[list[tuple[Phase, ...]], bool]:
    """One along each axis, in every way, and whether together they cover the input."""
    by_axis = [list(each) for each in map(_phases, slides, sizes)]
    is_covered = all(len(own) == slide.stride for own, slide in zip(by_axis, slides, strict=True))
    return list(itertools.product(*by_axis)), is_covered
