"""The error bounds that docs/functions.md states."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.kernels import run

# In units in the last place of the true result.
BOUNDS = {"exp": 3, "exp2": 3, "expm1": 3, "log": 2, "log2": 3, "log1p": 3}
BOUNDS |= {"tanh": 7, "erf": 7, "sin": 1, "cos": 1}


def samples():
    """Floats of every magnitude, and many where the functions bend."""
    everywhere = np.arange(0, 2**32, 8191 * 3, dtype=np.uint64).astype(np.uint32).view(np.float32)
    dense = np.linspace(-10, 10, 200_001, dtype=np.float32)
    edges = np.float32([0, -0.0, 1, np.inf, -np.inf, 88.72283, 88.72284, -86.98])
    return np.concatenate([everywhere, dense, dense * 9, dense - 95, edges])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BOUNDS)
def test_bound(target, name):
    x = samples()
    actual = run(lambda x: getattr(ft, name)(x), x)
    true = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
    rounded = true.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    errors = abs(actual - true)[finite] / np.spacing(abs(rounded[finite]))
    assert errors.max() <= BOUNDS[name], x[finite][errors.argmax()]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BOUNDS)
def test_bound_in_float64(name):
    x = np.concatenate(
        [
            samples() * (1 + np.float64(1e-9)),
            np.linspace(-750, 750, 9999),
            np.geomspace(1e-320, 1e308, 9999),
        ]
    )
    with np.errstate(all="ignore"):
        true = getattr(torch, name)(torch.from_numpy(x)).numpy()
    np.testing.assert_allclose(run(lambda x: getattr(ft, name)(x), x), true, 1e-15, 1e-323)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("symbol", ["**", "%", "//"])
def test_functions_of_two(target, symbol):
    special = np.float32([0, -0.0, 1, -1, 2, -3, 0.5, 1e-40, 1e30, np.inf, -np.inf, np.nan])
    x, y = (np.random.default_rng(seed).choice(samples(), 50_000) for seed in (0, 1))
    x, y = np.append(x, special.repeat(12)), np.append(y, np.tile(special, 12))
    plain = eval(f"lambda x, y: x {symbol} y")
    true = plain(x.astype(np.float64), y).astype(np.float32) if symbol == "**" else plain(x, y)
    np.testing.assert_allclose(
        run(plain, x, y), true, 2**-23 * (symbol == "**"), 2e-45 * (symbol == "**")
    )


def test_limits_are_exact(target):
    x = np.float32([-np.inf, -1e30, -200, 200, 1e30, np.inf])
    exp, tanh, erf = run(lambda x: (ft.exp(x), ft.tanh(x), ft.erf(x)), x)
    assert exp.tolist() == [0] * 3 + [np.inf] * 3
    assert tanh.tolist() == erf.tolist() == [-1] * 3 + [1] * 3
    assert run(lambda x: ft.exp(x), np.zeros(3, np.float32)).tolist() == [1] * 3


def test_what_is_built_on_exp_keeps_subnormals(target):
    x = np.float32([0, -87.2, -88, -90, -103.5, -104.5, -np.inf])
    actual = run(lambda x: (ft.ops.softmax(x), ft.sigmoid(x), ft.exp(x) + 1e-42), x)
    t = torch.from_numpy(x)
    for own, expected in zip(actual, (t.softmax(0), t.sigmoid(), t.exp() + 1e-42), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-6, atol=2e-45)
        assert ((own == 0) == (expected == 0).numpy()).all()


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf"])
def test_vectorised(name):
    with ft.target("cpu:x86-64-v3"):
        compiled = ft.jit(lambda x: x.move(getattr(ft, name)(x))).compile(
            ft.Tensor([64], ft.DT_FP32)
        )
    assembly = compiled.ir("asm")
    assert "ymm" in assembly and "call" not in assembly
