"""Pooling. It goes axis by axis, on a few channels at a time."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.shapes import along
from fractile._language.tile import Tile, show
from fractile._language.windows import spread
from fractile._types.dtypes import is_float, working_dtype
from fractile._types.errors import OperandError
from fractile.ops._define import Input, op, require_floats, static
from fractile.ops._images import image_like, is_channels_last, rank_of_image

# More taps are taken by a reduction.
_MOST_UNROLLED = 12
# The elements of the channels that are pooled together.
_BLOCK = 4096


class _Fold(NamedTuple):
    pair: Callable[[Tile, Tile], Tile]
    whole: Callable[..., Tile]


class _Window(NamedTuple):
    size: int
    taps: int
    stride: int
    padding: int
    dilation: int
    ceil_mode: bool

    @property
    def positions(self) -> int:
        room = self.size + 2 * self.padding - self.dilation * (self.taps - 1) - 1
        last = -(-room // self.stride) if self.ceil_mode else room // self.stride
        return min(last, (self.size + self.padding - 1) // self.stride) + 1

    def seen(self, position: int, margin: int = 0) -> range:
        """The elements that its taps meet, in the image with so much of its padding."""
        start = position * self.stride - self.padding
        stop = min(start + self.taps * self.dilation, self.size + margin)
        return range(max(start, (start + margin) % self.dilation - margin), stop, self.dilation)

    def met_by(self, tap: Any) -> tuple[slice, slice]:
        """The positions at which a tap meets the image, and the elements that it meets."""
        shift = tap * self.dilation - self.padding
        first = ft.maximum(-(shift // self.stride), 0)
        end = ft.clip(
            (self.size - 1 - shift) // self.stride + 1, first, ft.maximum(first, self.positions)
        )
        start = ft.maximum(first * self.stride + shift, 0)
        return slice(first, end), slice(start, start + (end - first) * self.stride, self.stride)

    def runs(self) -> list[range]:
        """Neighbouring positions at which the same taps meet the image."""
        seen = map(self.seen, range(self.positions))
        taps = [(own.start - i * self.stride, len(own)) for i, own in enumerate(seen)]
        cuts = [i for i in range(len(taps)) if i == 0 or taps[i] != taps[i - 1]]
        return list(map(range, cuts, [*cuts[1:], len(taps)]))

    def folded(self, x: Tile, axis: int, run: range, fold: _Fold) -> Tile:
        seen = self.seen(run.start)
        if not seen:
            raise OperandError._at("a window lies wholly in the padding")
        if len(seen) <= _MOST_UNROLLED:
            span = (len(run) - 1) * self.stride + 1
            taps = (along(x, axis, slice(at, at + span, self.stride)) for at in seen)
            return functools.reduce(fold.pair, taps)
        result = ft.empty_like(x, (*x.shape[:axis], len(run), *x.shape[axis + 1 :]))
        for i in ft.loop(len(run), name="windows"):
            moved = along(x, axis, slice(seen.start + i * self.stride, None, seen.step))
            along(result, axis, i).move(fold.whole(along(moved, axis, slice(len(seen))), axis))
        return result


def _windows(
    x: Tile, kernel_size: object, stride: object, padding: object, dilation: object, ceil_mode: bool
) -> list[_Window]:
    rank, what = rank_of_image(x), f"pooling of {show(x.shape)}"
    sizes = [size for size in x.shape[2:] if isinstance(size, int) and size > 0]
    if len(sizes) < rank:
        raise OperandError._at(f"{what}: the pooled axes must have compile-time sizes from 1")
    geometry = (
        spread(what, "the kernel size", kernel_size, rank, 1),
        spread(what, "stride", kernel_size if stride is None else stride, rank, 1),
        spread(what, "padding", padding, rank, 0),
        spread(what, "dilation", dilation, rank, 1),
    )
    windows = list(map(_Window, sizes, *geometry, [bool(ceil_mode)] * rank))
    for window in windows:
        if 2 * window.padding > window.dilation * (window.taps - 1) + 1:
            raise OperandError._at(f"{what}: padding may be half a window at most")
        if window.positions < 1:
            raise OperandError._at(f"{what}: the output is empty, since a window is too large")
    return windows


def _pool(
    x: Tile, windows: Sequence[_Window], fold: _Fold, counts: Sequence[Sequence[int]] = ()
) -> Tile:
    """``counts`` has, for each axis and position, what to divide by."""
    y = image_like(x, (*x.shape[:2], *(window.positions for window in windows)), x.dtype)
    working = working_dtype(x.dtype) if is_float(x.dtype) else x.dtype

    def pool(part: Tile, out: Tile) -> None:
        for axis, window in enumerate(windows, start=2):
            shape = (*out.shape[: axis + 1], *part.shape[axis + 1 :])
            smaller = out if axis == x.ndim - 1 else image_like(x, shape, working)
            for run in window.runs():
                folded = window.folded(in_dtype(part, working), axis, run, fold)
                if counts:
                    own = np.array(counts[axis - 2][run.start : run.stop], float)
                    folded = folded * (
                        1 / own[0]
                        if np.ptp(own) == 0
                        else (1 / own)[(..., *[None] * (x.ndim - 1 - axis))]
                    )
                along(smaller, axis, slice(run.start, run.stop)).move(folded)
            part = smaller

    _in_blocks(pool, windows, x, y)
    return y


def _in_blocks(visit: Callable[..., None], windows: Sequence[_Window], *images: Tile) -> None:
    step = max(_BLOCK // math.prod(window.size for window in windows), 1)
    for n in ft.loop(images[0].shape[0], name="images"):
        if is_channels_last(images[0]):
            visit(*(x[n][None] for x in images))
            continue
        for c in ft.loop(0, images[0].shape[1], step, name="channels"):
            visit(*(x[n, c : c + step][None] for x in images))


def route_to_maxima(dx: Tile, x: Tile, y: Tile, g: Tile, *geometry: Any) -> None:
    """The gradient of ``max_pool``: that of each window goes to its first greatest element."""
    windows = _windows(x, *geometry)

    def add(own: Tile, sums: Tile, maxima: Tile, terms: Tile) -> None:
        left = ft.empty_like(maxima, dtype=sums.dtype)
        left[...] = terms

        def visit(*taps: Any) -> None:
            if len(taps) < len(windows):
                count = windows[len(taps)].taps
                for tap in range(count) if count <= 3 else ft.loop(count):
                    visit(*taps, tap)
                return
            positions, elements = (
                (..., *own) for own in zip(*map(_Window.met_by, windows, taps), strict=True)
            )
            wins = (own[elements] == maxima[positions]) | ft.isnan(own[elements])
            sums[elements] += ft.where(wins, left[positions], 0)
            left[positions] = ft.where(wins, 0, left[positions])

        sums[...] = 0
        visit()

    _in_blocks(add, windows, x, dx, y, g)


@op(static)
def max_pool(
    x: Input,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: bool = False,
) -> Tile:
    """PyTorch's max pooling of ``[N, C]`` and one, two or three more axes. A NaN wins."""
    windows = _windows(x, kernel_size, stride, padding, dilation, ceil_mode)
    return _pool(x, windows, _Fold(ft.maximum, ft.amax))


@op(static)
def avg_pool(
    x: Input,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tile:
    """PyTorch's average pooling of ``[N, C]`` and one, two or three more axes."""
    require_floats(x=x)
    windows = _windows(x, kernel_size, stride, padding, 1, ceil_mode)
    counts = [
        [len(own.seen(i, own.padding if count_include_pad else 0)) for i in range(own.positions)]
        for own in windows
    ]
    return _pool(x, windows, _Fold(operator.add, ft.sum), counts)


@max_pool.defvjp
def _max_pool_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, ...]:
    x, *geometry = args
    route_to_maxima(dx := image_like(x, x.shape, working_dtype(x.dtype)), x, y, g, *geometry)
    return dx, *[None] * len(geometry)
