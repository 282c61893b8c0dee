"""Convolutions as PyTorch computes them in float64, and operands in each format."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

import fractile as ft
from support.checks import assert_same
from support.operands import ints

FORMATS = ["nchw", "channels_last", "blocked"]


def stored(array, format, blocked=ft.Format.NC1HWC0):
    if format == "blocked":
        return ft.format_cast(array, blocked)
    if format == "channels_last":
        return np.ascontiguousarray(array.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    return array


def plain(result):
    return ft.format_cast(result, ft.Format.ND) if isinstance(result, ft.Blocked) else result


def as_double(array):
    return torch.from_numpy(np.asarray(array).astype(np.float64))


@dataclass
class Geometry:
    input: tuple
    filter: tuple
    stride: tuple = (1, 1)
    padding: tuple = (0, 0, 0, 0)
    dilation: tuple = (1, 1)
    groups: int = 1

    @property
    def options(self):
        return {name: getattr(self, name) for name in ("stride", "padding", "dilation", "groups")}

    def forward(self, x, w):
        top, bottom, left, right = self.padding
        padded = functional.pad(x, (left, right, top, bottom))
        return functional.conv2d(padded, w, None, self.stride, 0, self.dilation, self.groups)

    def expected(self, x, w):
        return self.forward(as_double(x), as_double(w)).numpy()

    def check(self, format="nchw", dtype=np.float32, ops=("forward", "bn1", "input", "filter")):
        """The operands are small integers, so every sum is exact."""
        x, w = ints(*self.input, dtype=dtype), ints(*self.filter, dtype=dtype, seed=1)
        bias = ints(self.filter[0], dtype=dtype, seed=2)
        leaves = [as_double(array).requires_grad_() for array in (x, w)]
        sums = self.forward(*leaves)
        dy = ints(*sums.shape, dtype=dtype, seed=3)
        dx, dw = (t.numpy() for t in torch.autograd.grad(sums, leaves, as_double(dy)))
        y = sums.detach().numpy() + bias.astype(np.float64)[:, None, None]

        x, dy, w = stored(x, format), stored(dy, format), stored(w, format, ft.Format.FRACTAL_Z)
        if "forward" in ops:
            assert_same(plain(ft.ops.conv2d(x, w, bias, **self.options)), y.astype(dtype))
        if "bn1" in ops:
            out, squares, mean = ft.ops.conv2d_bn1(x, w, bias, **self.options)
            assert_same(plain(out), y.astype(dtype))
            np.testing.assert_allclose(squares, (y * y).mean((0, 2, 3)), 1e-5)
            np.testing.assert_allclose(mean, y.mean((0, 2, 3)), 1e-6)
        if "input" in ops:
            result = ft.ops.conv2d_backprop_input(dy, w, self.input, **self.options)
            assert_same(plain(result), dx.astype(dtype))
        if "filter" in ops:
            result = ft.ops.conv2d_backprop_filter(dy, x, self.filter, **self.options)
            assert_same(plain(result), dw)


def random_geometry(seed):
    rng = np.random.default_rng(seed)

    def pair(low, high):
        return tuple(rng.choice(np.arange(low, high + 1), 2, replace=False).tolist())

    taps, stride, dilation, image = pair(1, 5), pair(1, 3), pair(1, 3), pair(1, 21)
    padding = rng.integers(0, 4, 4).tolist()
    for axis in range(2):
        reach = (taps[axis] - 1) * dilation[axis] + 1
        padding[2 * axis + 1] = max(padding[2 * axis + 1], reach - image[axis] - padding[2 * axis])
    groups = int(rng.choice([1, 1, 2, 3, 17]))
    channels, filters = (int(n) for n in rng.choice([1, 3, 17] if groups < 17 else [1, 1, 2], 2))
    return Geometry(
        (int(rng.integers(1, 4)), groups * channels, *image),
        (groups * filters, channels, *taps),
        stride,
        tuple(padding),
        dilation,
        groups,
    )
