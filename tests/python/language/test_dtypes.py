"""float64, uint16 and the floats of 8 bits."""

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional

import fractile as ft
from support.checks import assert_close, assert_same, raises_here
from support.operands import ints


@pytest.fixture(params=["cpu", "cpu:x86-64", "c", "interpret"])
def has_doubles(request):
    with ft.target(request.param):
        yield


@pytest.mark.parametrize("sizes", [(1, 70, 33), (3, 300, 5), (50, 600, 67)])
def test_float64_products(has_doubles, sizes):
    m, k, n = sizes
    a, b = np.random.default_rng(0).random((m, k)), np.random.default_rng(1).random((n, k))
    plain = lambda a, b: np.tanh(a @ b.T / 100) + 0.1  # noqa: E731
    assert_close(ft.jit(plain)(a, b), plain(a, b), 1e-14)


def test_float64_ops(has_doubles):
    x, w = (
        torch.randn(2, 4, 9, 8, dtype=torch.float64),
        torch.randn(4, 4, 3, 3, dtype=torch.float64),
    )
    pairs = [
        (ft.ops.layer_norm(x, eps=0.1), functional.layer_norm(x, [8], eps=0.1)),
        (ft.ops.group_norm(x, 2, eps=0.1), functional.group_norm(x, 2, eps=0.1)),
        (ft.ops.log_softmax(x), x.log_softmax(-1)),
        (
            ft.ops.attention(x, x, x, scale=0.1),
            functional.scaled_dot_product_attention(x, x, x, scale=0.1),
        ),
        (ft.ops.matmul(x, x.mT, alpha=0.1, act="gelu"), functional.gelu(0.1 * x @ x.mT)),
        (ft.ops.conv(x, w, 0.1), functional.conv2d(x, w) + 0.1),
        (ft.ops.avg_pool(x, 3), functional.avg_pool2d(x, 3)),
    ]
    for own, theirs in pairs:
        assert_close(own.numpy(), theirs, 1e-13)


def test_numbers_keep_their_digits_until_they_meet_a_tile(kind):
    @ft.jit
    def kernel(x, s: ft.Scalar, n: ft.Scalar):
        return x * (s - 1), x * (n / 3 - 2**30)

    small, third = kernel(np.ones(2, np.float32), 1 + 2**-40, 3 * 2**30 + 1)
    assert small.dtype == np.float32 and small[0] == 2**-40 and abs(third[0] - 1 / 3) < 1e-6


def test_the_cube_refuses_float64(cube):
    with raises_here(ft.CompileError, "no float64.*astype"):
        ft.jit(lambda x: x + 1)(np.ones(3))  # here


def test_uint16(target):
    x = np.arange(0, 65536, 37).astype(np.uint16)
    plain = lambda x: np.maximum(x * 3 + (x >> 2), x[::-1]) // 7  # noqa: E731
    assert_same(ft.jit(plain)(x), plain(x))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_fp8_converts_as_ml_dtypes_does(target, dtype):
    codes = np.arange(256, dtype=np.uint8).view(dtype)
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).astype(np.float32)
    wide, narrow = ft.jit(lambda a, b: (a.astype(np.float32), b.astype(dtype)))(codes, halves)
    assert narrow.dtype == dtype
    assert_same(wide, codes)
    assert_same(narrow, halves.astype(dtype))


def test_fp8_is_only_for_storage():
    x = torch.tensor(ints(4, 4)).to(torch.float8_e4m3fn)
    assert ft.jit(lambda x: x.T.copy())(x).float().equal(x.float().T)
    with raises_here(ft.CompileError, "only for storage"):
        ft.jit(lambda x: x + x)(x)  # here
