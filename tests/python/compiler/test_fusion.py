"""What is fused stays right, and takes no full-size temporary."""

import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_close, assert_same, largest_temporary, reference
from support.kernels import run
from support.operands import ints, reals


def big(*shape, dtype=ft.DT_FP32):
    return ft.Tensor(shape, dtype)


def test_producers_and_consumers_join_the_matmul():
    @ft.jit
    def kernel(a, w, scale, bias):
        y = (a * 2) @ (ft.cast(w, ft.DT_FP32) * scale).T + bias
        return y * ft.sigmoid(y)

    compiled = kernel.compile(
        big(4096, 4096), big(4096, 4096, dtype=ft.DT_INT8), big(4096), big(4096)
    )
    assert largest_temporary(compiled) < 2**20
    assert "3 elementwise ops are fused into the matmul's operands" in compiled.explain()
    assert "fused into the matmul's epilogue" in compiled.explain()
    a, w, scale, bias = ints(70, 1100), ints(90, 1100, dtype=np.int8), ints(1100) / 256, ints(90)
    y = reference(a * 2, (w * scale).T, np.float64) + bias
    assert_close(kernel(a, w, scale, bias), y / (1 + np.exp(-y)))


@pytest.mark.parametrize("shape", [(4096, 1024), (2, 3, 2048, 300)])
@pytest.mark.parametrize("op", [ft.ops.softmax, ft.ops.layer_norm, ft.ops.rms_norm])
def test_chains_of_rows(op, shape):
    assert largest_temporary(op.compile(big(*shape))) <= 4096


def test_attention_never_holds_all_the_scores():
    q = big(1, 2, 100_000, 64, dtype=ft.DT_FP16)
    assert largest_temporary(ft.ops.attention.compile(q, q, q, causal=True)) <= 2**14


def test_a_chain_whose_rows_depend_on_each_other(target):
    def kernel(x, out):
        e = ft.exp(x)
        x[1:] = e[:-1] / ft.sum(e, 1, keepdim=True)[1:]
        out[...] = e[::-1] + x

    x, out = reals(200, 300), np.empty((200, 300), np.float32)
    e, expected = np.exp(x.astype(np.float64)), x.astype(np.float64)
    expected[1:] = e[:-1] / e.sum(1, keepdims=True)[1:]
    run(kernel, x, out)
    assert_close(out, e[::-1] + expected)


def test_a_shared_product(target):
    def kernel(a, b, p, q):
        product = a @ b
        p[...] = product
        q[...] = product.T + 1

    a, b, p, q = ints(33, 20), ints(20, 33), ints(33, 33), ints(33, 33)
    run(kernel, a, b, p, q)
    assert_same(p, a @ b)
    assert_same(q, (a @ b).T + 1)


def test_a_value_is_computed_before_its_input_changes(target):
    def kernel(x, out):
        cheap = x + 1
        turned = (x * 2).T
        for i in ft.loop(3):
            x[i] = cheap[2 - i] + turned[i]
        out[...] = cheap + turned

    x, out = ints(3, 3), ints(3, 3)
    old = x.copy()
    run(kernel, x, out)
    assert_same(x, old[::-1] + 1 + 2 * old.T)
    assert_same(out, old + 1 + 2 * old.T)


def test_a_long_chain_of_shared_values(kind):
    def kernel(x):
        for _ in range(150):
            x = ft.maximum(x, -x) - 1
        return x

    assert_same(run(kernel, np.float32([200, -151, 3])), np.float32([50, 1, -1]))


def test_results_do_not_depend_on_the_threads(set_threads):
    x, w, q = reals(700, 300), reals(300, 500), reals(3, 300, 32)

    def results(threads):
        set_threads(threads)
        ops = ft.ops
        return (
            ops.matmul(x, w, act="gelu"),
            ops.softmax(x, 0),
            ops.layer_norm(x),
            ops.attention(q, q, q),
        )

    for one, many in zip(results(1), results(3), strict=True):
        assert_same(one, many)


@pytest.mark.parametrize(
    ("epilogue", "steps", "is_all"),
    [
        (lambda y, row, s: y + row, "mmad adds the bias", True),
        (lambda y, row, s: y * 0.5, "fixpipe scales", True),
        (lambda y, row, s: ft.relu(s * y), "fixpipe scales, fixpipe applies ReLU", True),
        (lambda y, row, s: ft.cast(ft.relu((row + y) * row), np.float16), "bias, .*ReLU", True),
        (lambda y, row, s: abs(y + row) - 1, "mmad adds the bias", False),
        (lambda y, row, s: y * s + row, "fixpipe scales", False),
    ],
)
def test_the_cube_s_own_epilogue(chip, epilogue, steps, is_all):
    @ft.jit
    def kernel(a, b, row, s: ft.Scalar):
        ft.set_cube_tile_shapes([32, 64], [16, 32], [16, 48])
        return epilogue(ft.matmul(a, b, ft.DT_FP32), row, s)

    arguments = *(ints(*s, dtype=np.float16) for s in [(150, 70), (70, 101), (101,)]), 2.0
    compiled = kernel.compile(*arguments)
    assert re.search(steps, compiled.explain())
    assert ("cube.apply" not in compiled.ir("layout")) == is_all
    with ft.target("interpret"):
        expected = kernel(*arguments)
    assert_same(kernel(*arguments), expected)


def test_a_range_is_not_prefetched(compiled_target):
    def kernel(x):
        powers = ft.exp(x + ft.arange(300))
        return powers - ft.amax(powers, 0, keepdim=True)

    small = -abs(ints(100, 300))
    expected = np.exp(small) - np.exp(small).max(0)
    assert np.allclose(run(kernel, small - np.arange(300, dtype=np.float32)), expected, atol=1e-6)


def test_vector_tiles_are_binding_on_the_cube(cube):
    @ft.jit
    def kernel(x, *sizes):
        ft.set_vec_tile_shapes(*sizes)
        return x * x

    x = ints(300, 1000)
    assert_same(kernel(x, 7, 20), x * x)
    assert kernel.profile(x, 8, 64).buffers["UB"] == 2 * 2 * 8 * 64 * 4
    assert "UB has one slot" in kernel.compile(x, 20, 1000).explain()
    with pytest.raises(
        ft.CapacityError, match=r"(?s)UB needs 800000 bytes.*196608.*\(6, 1000\) fits"
    ):
        kernel(x, 100, 1000)


def test_the_default_vector_tile_follows_the_live_buffers(cube):
    def chain(x, length):
        for _ in range(length):
            x = x * x
        return x

    x = big(8192, 8192)
    short, long = (ft.jit(chain).compile(x, n).ir("layout") for n in (3, 30))
    assert short.count("cube.alloc") == long.count("cube.alloc") == 2
    assert 96 * 1024 < ft.jit(chain).profile(x, 3, compute=False).buffers["UB"] <= 192 * 1024
