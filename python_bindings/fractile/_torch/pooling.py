"""Max pooling. PyTorch's own finds the indices too, and would take a fifth of a ResNet's time."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import fractile as ft
from fractile._language.tile import Tile
from fractile._types.errors import OperandError
from fractile.ops._images import is_channels_last


class _Window(NamedTuple):
    taps: int
    stride: int
    padding: int
    dilation: int

    def positions(self, size: int, ceil_mode: bool) -> int:
        room = size + 2 * self.padding - self.dilation * (self.taps - 1) - 1
        last = -(-room // self.stride) if ceil_mode else room // self.stride
        return min(last, (size + self.padding - 1) // self.stride) + 1

    def pool(self, x: Any, out: Any) -> None:
        """Along the first axis. Positions that see the same taps are one statement."""
        runs: dict[tuple[int, ...], list[int]] = {}
        offsets = [tap * self.dilation - self.padding for tap in range(self.taps)]
        for i in range(out.shape[0]):
            seen = tuple(o for o in offsets if 0 <= i * self.stride + o < x.shape[0])
            runs.setdefault(seen, []).append(i)
        if () in runs:
            raise OperandError("a window lies wholly in the padding")
        for seen, run in runs.items():
            taps = [x[run[0] * self.stride + offset :: self.stride][: len(run)] for offset in seen]
            out[run[0] : run[-1] + 1] = functools.reduce(ft.maximum, taps)


def max_pool(
    x: Any,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Tile:
    if x.ndim == 3:
        image: Tile = max_pool(x[None], kernel_size, stride, padding, dilation, ceil_mode)[0]
        return image
    geometry = kernel_size, stride or kernel_size, padding, dilation
    rows, columns = (_Window(*(own[axis] for own in geometry)) for axis in (0, -1))
    height, width = rows.positions(x.shape[2], ceil_mode), columns.positions(x.shape[3], ceil_mode)
    y = ft.empty_like(x, (*x.shape[:2], height, width))

    def pool(part: Tile, out: Tile) -> None:
        """Both are ``[H, W, ...]``."""
        tall = ft.empty_like(part, (height, *part.shape[1:]), ft.DT_FP32)
        rows.pool(part, tall)
        columns.pool(ft.transpose(tall, 0, 1), ft.transpose(out, 0, 1))

    for n in ft.loop(x.shape[0]):
        if is_channels_last(x):
            pool(*(ft.transpose(ft.transpose(each[n], 0, 1), 1, 2) for each in (x, y)))
        else:
            for c in ft.loop(x.shape[1]):
                pool(x[n, c], y[n, c])
    return y
