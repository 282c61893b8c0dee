"""Integer products whose sums can pass int32 are exact, or raise."""

import numpy as np
import pytest

import fractile as ft
from fractile import ops
from support.checks import assert_same, raises_here
from support.kernels import run
from support.operands import full_range

K = 224 * 224
ROWS, COLUMNS = ft.Tensor([ft.STATIC, ft.DYNAMIC]), ft.Tensor([ft.DYNAMIC, ft.STATIC])


def bright(*shape):
    return full_range(*shape, dtype=np.uint8) | 0xE0


def exact(a, b):
    return a.astype(np.int64) @ b.astype(np.int64)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(("m", "n"), [(1, 1), (19, 35)])
def test_wide_results(target, dtype, m, n):
    a, b = bright(m, K), bright(K, n)
    expected = exact(a, b)
    assert expected.min() > 2**31
    assert_same(run(lambda a, b: ft.matmul(a, b, dtype), a, b), expected.astype(dtype))
    assert_same(ops.matmul(a, b, out_dtype=dtype), expected.astype(dtype))


@pytest.mark.parametrize("k", [0, 70, 33_025, 33_026, 100_001])
def test_a_dynamic_k(kind, k):
    def kernel(a: ROWS, b: COLUMNS):
        return ft.matmul(a, b, ft.DT_INT64), ft.matmul(a[0], b, ft.DT_FP32) * 0.5

    a, b = bright(3, k), bright(k, 20)
    whole, halved = run(kernel, a, b)
    assert_same(whole, exact(a, b))
    assert_same(halved, exact(a[0], b).astype(np.float32) / 2)


def test_a_sum_that_does_not_fit_raises(target):
    def kernel(a: ROWS, b: COLUMNS):
        sums = a @ b  # here
        return sums + 1

    a, b = np.full((3, 33_026), 255, np.uint8), np.zeros((33_026, 20), np.uint8)
    b[1:, 17] = 255
    assert_same(run(kernel, a, b), exact(a, b) + 1)
    b[0, 17] = 255
    with raises_here(ft.ExecutionError, "does not fit int32.*out_dtype"):
        run(kernel, a, b)


@pytest.mark.parametrize("bias", [None, 1, np.arange(2)], ids=["none", "number", "int64"])
def test_the_op_raises_too(kind, bias):
    with raises_here(ft.ExecutionError, "does not fit int32"):
        ops.matmul(bright(2, K), bright(K, 2), bias=bias)  # here


def test_only_the_final_sum_must_fit_and_later_steps_wrap(kind):
    a = np.full((2, 200_000), 255, np.uint8)
    b = np.repeat(np.int8([[127], [-120]]), 100_000, axis=0)
    expected = exact(a, b).astype(np.int32) * np.int32(1000)
    assert_same(run(lambda a, b: (a @ b) * 1000, a, b), expected)


def test_terms_of_a_float_result_do_not_wrap(kind):
    for k in (300, K):
        a, b = bright(2, k), bright(k, 3)
        expected = exact(a, b)
        actual = ops.matmul(a, b, alpha=1000, bias=-7, act="relu", out_dtype=np.float32)
        assert_same(actual, (expected * 1000 - 7).astype(np.float32))
        assert_same(ops.matmul(a, b, act="relu", out_dtype=np.float32), expected.astype(np.float32))
        assert_same(ops.matmul(a, b, a_scale=4), expected.astype(np.float32) / 4)


def test_batches_loops_layouts_and_split_k(kind):
    def kernel(a, b, packed, out):
        ft.set_cube_tile_shapes([16, 16], [256, 256], [32, 32], enable_split_k=True)
        for i in ft.loop(0, 5, 2):
            out[i : i + 2] = ft.matmul(a[0, i : i + 2], packed, ft.DT_INT64)
        return ft.matmul(a, b, ft.DT_INT64), ft.matmul(a, b.T, ft.DT_INT64, b_trans=True)

    a, b, out = bright(2, 5, K + 1), bright(K + 1, 20), np.empty((5, 20), np.int64)
    for actual in run(kernel, a, np.asfortranarray(b), ft.prepack(b), out):
        assert_same(actual, exact(a, b))
    assert_same(out, exact(a[0], b))


def test_convolutions(kind):
    x, w = bright(2, 4500, 4, 3), bright(3, 4500, 3, 3)
    padded = np.pad(x, [(0, 0), (0, 0), (0, 0), (1, 1)]).astype(np.int64)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, w.astype(np.int64))
    assert expected.max() > 2**31
    assert_same(ops.conv2d(x, w, 5, padding=(0, 1), out_dtype=np.int64), expected + 5)
    assert_same(ops.conv2d(x, w, padding=(0, 1), out_dtype=np.float32), expected.astype(np.float32))
    with pytest.raises(ft.ExecutionError, match="does not fit int32"):
        ops.conv2d(x, w, padding=(0, 1))


def test_threads_share_and_check(set_threads):
    set_threads(3)
    a, b = full_range(70, K, dtype=np.uint8) // 2, bright(K, 130)
    product = ft.jit(lambda a, b: a @ b)
    assert_same(product(a, b), a.astype(np.float64) @ b)
    a[-1] = 255
    with pytest.raises(ft.ExecutionError, match="does not fit int32"):
        product(a, b)


@pytest.mark.parametrize("target", ["cpu", "cube"])
def test_tilings_see_one_matmul(target):
    @ft.jit(target=target)
    def kernel(a: ROWS, b: COLUMNS):
        return ft.matmul(a, b, ft.DT_INT64)

    a, b = bright(4, K), bright(K, 20)
    best = kernel.tune(a, b, budget_s=0).best
    assert "op1_" not in repr(best)
    assert_same(kernel.with_tiling(best)(a, b), exact(a, b))


def test_timing_without_computing(chip):
    def batched(a, b):
        return a @ b

    def dynamic(a: ft.Tensor([8, 64, ft.DYNAMIC]), b: ft.Tensor([8, ft.DYNAMIC, 64])):
        return a @ b

    def report(function, k):
        operands = np.full((8, 64, k), 255, np.uint8), np.full((8, k, 64), 255, np.uint8)
        return ft.jit(function).profile(*operands, compute=False)

    assert report(batched, K).cycles > report(batched, 512).cycles
    assert report(dynamic, 512).cycles < 1.5 * report(batched, 512).cycles
