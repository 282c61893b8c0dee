"""The error bounds that docs/language.md states."""

import numpy as np
import pytest
import torch

import fractile as ft
from support import run

# In units in the last place of the true result.
BOUNDS = {"exp": 3, "log": 2, "tanh": 7, "erf": 7, "sin": 1, "cos": 1}
FLUSHED_BELOW = -86.98


def samples():
    """Floats of every magnitude, and many where the functions bend."""
    everywhere = np.arange(0, 2**32, 8191 * 3, dtype=np.uint64).astype(np.uint32).view(np.float32)
    dense = np.linspace(-10, 10, 200_001, dtype=np.float32)
    edges = np.float32([0, -0.0, 1, np.inf, -np.inf, 88.72283, 88.72284, FLUSHED_BELOW])
    return np.concatenate([everywhere, dense, dense * 9, edges])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BOUNDS)
def test_bound(target, name):
    x = samples()
    if name == "exp":
        x = x[~(x < FLUSHED_BELOW)]
    actual = run(lambda x: getattr(ft, name)(x), x)
    true = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
    rounded = true.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    errors = abs(actual - true)[finite] / np.spacing(abs(rounded[finite]))
    assert errors.max() <= BOUNDS[name], x[finite][errors.argmax()]


def test_limits_are_exact(target):
    x = np.float32([-np.inf, -1e30, -200, 200, 1e30, np.inf])
    exp, tanh, erf = run(lambda x: (ft.exp(x), ft.tanh(x), ft.erf(x)), x)
    assert exp.tolist() == [0] * 3 + [np.inf] * 3
    assert tanh.tolist() == erf.tolist() == [-1] * 3 + [1] * 3
    assert run(lambda x: ft.exp(x), np.zeros(3, np.float32)).tolist() == [1] * 3


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf"])
def test_vectorised(name):
    with ft.target("cpu:x86-64-v3"):
        compiled = ft.jit(lambda x: x.move(getattr(ft, name)(x))).compile(
            ft.Tensor([64], ft.DT_FP32)
        )
    assembly = compiled.ir("asm")
    assert "ymm" in assembly and "call" not in assembly
