"""Convolutions of every rank, their transposes, and pools, against PyTorch."""

import random

import pytest
import torch
from torch.nn import functional

import fractile as ft
from support.checks import assert_close
from support.operands import ints


def tensor(*shape):
    return torch.tensor(ints(*shape))


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rank = 1 + seed % 3

    def each(self, least, most):
        return [self.randint(least, most) for _ in range(self.rank)]

    def image(self, channels):
        x = tensor(2, channels, *self.each(7, 40 // self.rank))
        is_last = self.rank == 2 and self.random() < 0.5
        return x.contiguous(memory_format=torch.channels_last) if is_last else x

    def peer(self, name):
        return getattr(functional, f"{name}{self.rank}d")


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_convolutions(kind, name, seed):
    draw = Draw(seed)
    groups, inputs, outputs = draw.randint(1, 3), draw.choice([1, 3]), draw.choice([1, 5])
    options = {
        "stride": draw.each(1, 3),
        "padding": draw.each(0, 2),
        "dilation": draw.each(1, 2),
        "groups": groups,
    }
    sides = (groups * outputs, inputs)
    if name == "conv_transpose":
        sides, options["output_padding"] = (
            (groups * inputs, outputs),
            [draw.randrange(n) for n in options["stride"]],
        )
    operands = (
        draw.image(groups * inputs),
        tensor(*sides, *draw.each(1, 3)),
        tensor(groups * outputs),
    )
    expected = draw.peer(name)(*operands, **options).relu()
    assert getattr(ft.ops, name)(*operands, act="relu", **options).equal(expected)


@pytest.mark.filterwarnings("ignore:Using padding")
def test_same_padding():
    x, w = tensor(1, 2, 9), tensor(3, 2, 4)
    assert ft.ops.conv(x, w, padding="same").equal(functional.conv1d(x, w, padding="same"))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_pools(kind, name, seed):
    draw = Draw(seed)
    x, taps = draw.image(5), draw.each(1, 4)
    options = {
        "stride": draw.each(1, 3),
        "padding": [draw.randint(0, n // 2) for n in taps],
        "ceil_mode": seed % 2 == 0,
    }
    options |= (
        {"dilation": draw.each(1, 2)} if name == "max_pool" else {"count_include_pad": seed < 6}
    )
    assert_close(
        getattr(ft.ops, name)(x, taps, **options).numpy(), draw.peer(name)(x, taps, **options)
    )


def test_large_windows(kind):
    x = tensor(1, 3, 40, 31)
    assert ft.ops.max_pool(x, 15, 4, 2).equal(functional.max_pool2d(x, 15, 4, 2))
    assert_close(ft.ops.avg_pool(x, (40, 31)).numpy(), x.mean((2, 3), keepdim=True))


@pytest.mark.parametrize("seed", range(6))
def test_group_norm(kind, seed):
    x, weight, bias = Draw(seed).image(12) + 100, *tensor(2, 12)
    expected = functional.group_norm(x.double(), 3, weight.double(), bias.double())
    assert_close(ft.ops.group_norm(x, 3, weight, bias).numpy(), expected, 2e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ft.ops.conv(x, x[0]), "differ in rank"),
        (lambda x: ft.ops.conv(x, x, padding="same", stride=2), "'same' with stride 1"),
        (lambda x: ft.ops.conv_transpose(x, x, output_padding=1), "less than stride"),
        (lambda x: ft.ops.max_pool(x, 9), "output is empty"),
        (lambda x: ft.ops.avg_pool(x, 2, padding=2), "half a window"),
        (lambda x: ft.ops.max_pool(x[0], 2), "one, two or three more axes"),
        (lambda x: ft.ops.group_norm(x, 3), "groups=3 divides"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ft.ArgumentError, match=message):
        call(tensor(4, 4, 5))
