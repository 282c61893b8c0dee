"""Matmuls of 8-bit integers are exact over the whole range."""

import itertools
import re

import numpy as np
import pytest

import fractile as ft
from fractile import ops
from support.checks import assert_close, assert_same, compiling_at_most
from support.kernels import run
from support.operands import full_range, reals

SIGNS = list(itertools.product([np.int8, np.uint8], repeat=2))


def exact(a, b):
    return a.astype(np.int64) @ b.astype(np.int64)


@ft.jit
def product(a, b):
    return a @ b


@ft.jit
def plus(a, b, s: ft.Scalar(ft.DT_INT32), a_trans, b_trans):
    return ft.matmul(a, b, a_trans=a_trans, b_trans=b_trans) + s


@pytest.mark.parametrize(("m", "k", "n"), [(1024, 128, 235), (3, 16, 1)])
@pytest.mark.parametrize("a_trans", [False, True])
@pytest.mark.parametrize("b_trans", [False, True])
def test_transposes_and_a_scalar(target, m, k, n, a_trans, b_trans):
    a, b = full_range(m, k, dtype=np.uint8), full_range(k, n)
    stored = a.T.copy() if a_trans else a, b.T.copy() if b_trans else b
    actual = plus(*stored, -7, a_trans, b_trans)
    assert actual.dtype == np.int32
    assert_same(actual, exact(a, b) - 7)


@pytest.mark.parametrize(("left", "right"), SIGNS)
@pytest.mark.parametrize("m", [1, 40])
def test_extremes_do_not_saturate(target, left, right, m):
    for x, y in itertools.product(*((np.iinfo(d).min, np.iinfo(d).max) for d in (left, right))):
        a, b = np.full((m, 1025), x, left), np.full((1025, 35), y, right)
        assert (product(a, b) == 1025 * x * y).all()


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 1, 1), (2, 3, 17), (7, 33, 1), (16, 64, 64), (17, 31, 65), (70, 2501, 67), (3, 0, 5)],
)
def test_ragged_sizes(target, m, k, n):
    a, b = full_range(m, k), full_range(k, n, dtype=np.uint8)
    assert_same(product(a, b), exact(a, b))
    assert_same(product(a[::-1], np.asfortranarray(b)), exact(a[::-1], b))


def test_batches_loops_and_dynamic_rows(target):
    def kernel(a: ft.Tensor([ft.DYNAMIC, 45]), b, out):
        for i in ft.loop(0, 60, 20):
            out[:, i : i + 20] = a[i : i + 20] @ b
            out[0, i : i + 20] += a[i : i + 20] @ b[1]
        return a @ b[0]

    a, b, out = full_range(60, 45), full_range(2, 45, 37), np.empty((2, 60, 37), np.int32)
    assert_same(run(kernel, a, b, out), exact(a, b[0]))
    assert_same(out, np.stack([exact(a, b).sum(0), exact(a, b[1])]))


@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.parametrize("split_k", [False, True])
def test_fractals_are_32_wide(target, blocked, split_k):
    def kernel(a, b):
        ft.set_cube_tile_shapes([16, 16], [64, 64], [32, 32], split_k)
        return a @ b

    i, k, n = np.arange(16)[:, None], np.arange(192), np.arange(32)
    a, b = (k == 100 + i).astype(np.int8), ((k[:, None] + 3 * n) % 127).astype(np.int8)
    if blocked:
        a, b = (ft.format_cast(x, ft.Format.NZ) for x in (a, b))
    assert_same(run(kernel, a, b), (100 + i + 3 * n) % 127)


def test_offsets_beyond_32_bits(kind):
    pitch = 2**30 + 64
    a = np.lib.stride_tricks.as_strided(np.zeros(5 * pitch, np.int8), (5, 16), (pitch, 1))
    a[...] = np.arange(1, 6)[:, None]
    assert product(a, np.ones((16, 2), np.int8)).tolist() == [[16 * i] * 2 for i in range(1, 6)]


def test_a_k_tile_must_be_whole_fractals(cube):
    def kernel(a):
        ft.set_cube_tile_shapes([16, 16], [16, 16], [16, 16])
        return a @ a

    with pytest.raises(ft.CompileError, match="fractal, which is 32 along k"):
        run(kernel, full_range(32, 32))


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("x86-64-v3", "vpmaddwd.*ymm"),
        ("skylake-avx512", "vpmaddwd.*zmm"),
        ("cascadelake", "vpdpbusd.*zmm"),
        ("alderlake", "vpdpbusd.*ymm"),
        ("neoverse-n1", "sdot"),
    ],
)
def test_dot_instructions(cpu, instruction):
    a = ft.Tensor([192, 192], ft.DT_INT8)
    with ft.target(f"cpu:{cpu}"):
        assembly = product.compile(a, a).ir("asm")
    assert re.search(instruction, assembly) and "pmaddubsw" not in assembly


def test_ops_matmul_is_exact_while_it_can_be(kind):
    a, b = full_range(20, 300), full_range(300, 33, dtype=np.uint8)
    bias, c = np.arange(33, dtype=np.int32) + 2**30 + 1, full_range(20, 33)
    actual = ops.matmul(a, b, bias=bias, c=c, alpha=3, beta=-2, act="relu")
    assert actual.dtype == np.int32
    assert_same(actual, np.maximum(3 * exact(a, b) + bias - 2 * c.astype(np.int64), 0))
    assert_same(ops.matmul(a, b, bias=bias), exact(a, b) + bias)
    assert_same(ops.matmul(a, b, out=np.empty((20, 33), np.float32)), exact(a, b))
    with compiling_at_most(1):
        for number in (5, -6):
            assert_same(ops.matmul(a, b, bias=number), exact(a, b) + number)


def test_wide_terms_and_results_are_not_narrowed(kind):
    a, b, bias = full_range(5, 64), full_range(64, 20), np.full(20, 2**40)
    assert_same(ops.matmul(a, b, alpha=2**20, out_dtype=np.int64), exact(a, b) * 2**20)
    assert_same(ops.matmul(a, b, bias=bias, out=np.empty((5, 20), np.int64)), exact(a, b) + bias)
    expected = (exact(a, b) + bias).astype(np.float32)
    assert_same(ops.matmul(a, b, bias=bias, out_dtype=np.float32), expected)
    assert ops.matmul(a, b, bias=bias >> 20).dtype == np.int32


def test_ops_matmul_gives_floats_otherwise(kind):
    a, b, bias = full_range(20, 300), full_range(300, 33), reals(33)
    rows, columns = abs(reals(20, 1)) / 1e5, abs(reals(33)) / 1e5
    for alpha in (rows, columns):
        actual = ops.matmul(a, b, alpha=alpha, bias=bias, act="sigmoid")
        assert actual.dtype == np.float32
        assert_close(actual, 1 / (1 + np.exp(-(exact(a, b) * alpha + bias))))
    actual = ops.matmul(a, b, a_scale=16, b_scale=8.0, out_dtype=np.float16)
    assert_same(actual, (exact(a, b) / 128).astype(np.float16))
    assert ops.matmul(a, b, alpha=1.0).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: product(a.astype(np.float16), a), r"'b' is int8.*ft.cast\(b, ft.DT_FP16\)"),
        (lambda a: product(a.astype(np.int16), a), "or 8-bit integers"),
        (lambda a: ops.matmul(a, a, out_dtype=np.int8), "cannot give int8.*requant"),
        (lambda a: ops.matmul(a, a, alpha=0.5, out_dtype=np.int32), "its sums are float32"),
        (lambda a: ops.matmul(a, a, bias=2**31), "does not fit int32"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ft.ArgumentError, match=f"(?s){message}"):
        call(full_range(4, 4))
