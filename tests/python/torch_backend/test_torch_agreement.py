"""The back end gives eager's values on awkward operands, and raises where eager does."""

import math
import random

import pytest
import torch
from torch.nn import functional

from support.eager_sweep import FAMILIES, sweep


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    with torch.no_grad():
        yield


def compiled(function, **options):
    return torch.compile(function, backend="fractile", **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_part_of_the_sweep(family):
    kernels, faults = sweep(random.Random(0).sample(list(family()), 60))
    assert not faults, "\n".join(faults)
    assert kernels >= 3


X = torch.arange(16.0).view(4, 4) / 8 - 1
HALF, MASK, NAN = X.half(), X > 0, torch.full((4, 4), math.nan)

REFUSED = {
    "mm": lambda: HALF @ X,
    "mm of integers": lambda: X @ X.to(torch.int8),
    "a linear layer's bias": lambda: functional.linear(HALF, HALF, X[0]),
    "a convolution's weights": lambda: functional.conv1d(HALF[None], X[..., None]),
    "a convolution's bias": lambda: functional.conv1d(X[None], X[..., None], X[0, :1]),
    "layer norm": lambda: functional.layer_norm(X, (4,), HALF[0]),
    "a fill past fp16": lambda: (HALF @ HALF).masked_fill(MASK, -1e9),
    "a bound past fp16": lambda: (HALF @ HALF).clamp(max=1e9),
    "minus a mask": lambda: X @ X - MASK,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_eager_refuses_raises(name):
    for function in (REFUSED[name], compiled(REFUSED[name])):
        with pytest.raises(RuntimeError):
            function()


EXACT = {
    "alpha of 0": lambda: torch.addmm(X, NAN, NAN, alpha=0),
    "beta of 0": lambda: torch.baddbmm(NAN, X[None], X[None], beta=0),
    "an add with alpha of 0": lambda: torch.add(X @ X, NAN, alpha=0),
    "booleans": lambda: torch.add(X @ X, MASK, alpha=2) * MASK / MASK,
    "a number past fp16": lambda: (HALF @ HALF * 0 - 60000) + 70000,
    "a number is rounded": lambda: (HALF @ HALF * 0 + 1000.5) - 1000.3,
    "a factor is not": lambda: (HALF @ HALF * 0 + 35008) / 70016,
    "integers are rounded": lambda: (HALF @ HALF * 0 - 2048) + (MASK + 2048),
    "fp16 roots": lambda: (HALF @ HALF - math.inf) ** 0.5,
    "eps of 0": lambda: functional.layer_norm(X @ X * 0, (4,), eps=0),
    "a result and its users": lambda: (y := HALF @ HALF / 7, y.float()),
}


@pytest.mark.parametrize("name", EXACT)
def test_values(name):
    actual, expected = compiled(EXACT[name])(), EXACT[name]()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def test_symbolic_numbers():
    def function(x, n):
        return (x @ x * 0 - 2048) + n, torch.addmm(x, x / 0, x, alpha=n % 5)

    ours = compiled(function, dynamic=True)
    for n in (2049, 70000, 3):
        torch.testing.assert_close(ours(HALF, n), function(HALF, n), equal_nan=True)
    fill = compiled(lambda x, n: (x @ x).masked_fill(MASK, n), dynamic=True)
    assert fill(HALF, 5).max() == 5
    with pytest.raises(RuntimeError, match="overflow"):
        fill(HALF, 70000)


def test_odd_strides():
    def function(x):
        return (x @ x + x).relu(), x.softmax(0), functional.max_pool2d(x[None], 2)

    ours, wide = compiled(function), torch.randn(12, 12)
    for x in (wide[::3, ::3], X[0].expand(4, 4), wide.as_strided((4, 4), (1, 1), 3), X._neg_view()):
        torch.testing.assert_close(ours(x), function(x))
