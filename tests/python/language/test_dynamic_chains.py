"""Long chains of run-time sizes compile, and index arithmetic never traps."""

import re

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import run
from support.operands import ints

Vector = ft.Tensor([ft.DYNAMIC], ft.DT_FP32)


@ft.jit
def join(*parts: Vector):
    return ft.concatenate(parts)


def test_a_concatenation_of_many_dynamic_parts(kind):
    parts = [ints(i % 5, seed=i) for i in range(230 if kind == "cpu" else 40)]
    assert_same(join(*parts), np.concatenate(parts))


def test_its_code_grows_in_proportion():
    few, many = (len(re.findall("\n", join.compile(*[Vector] * n).ir("llvm"))) for n in (110, 220))
    assert many < 2.2 * few


STEPS = {
    "roll left": lambda xp, x, n: xp.concatenate([x[1:], x[:1]]),
    "roll right": lambda xp, x, n: xp.concatenate([x[-1:], x[:-1]]),
    "roll by n": lambda xp, x, n: xp.concatenate([x[n:], x[:n]]),
    "swap halves": lambda xp, x, n: xp.concatenate([x[x.shape[0] // 2 :], x[: x.shape[0] // 2]]),
    "stencil": lambda xp, x, n: xp.maximum(x[:-2] - x[1:-1], x[2:]) % 5,
    "padded": lambda xp, x, n: xp.concatenate([x[:1], xp.maximum(x[:-2], x[2:]), x[-1:]]),
}


@pytest.mark.parametrize("step", STEPS)
def test_chains_on_a_dynamic_axis(kind, step):
    def chain(x: ft.Tensor([ft.DYNAMIC]), n: ft.Scalar, xp):
        for _ in range(72 if kind == "cpu" else 24):
            x = STEPS[step](xp, x, n)
        return x

    kernel = ft.jit(chain)
    for x in (ints(size, dtype=np.int32) for size in (200, 7, 0)):
        assert_same(kernel(x, 3, ft), chain(x, 3, np))


def test_a_sum_that_really_overflows_raises(compiled_target):
    def kernel(x, n: ft.Scalar):
        for i in ft.loop(n, n + 1):
            for _ in range(30):
                i = abs(i - 7) + abs(i - 9)  # here
            x[i % 3] = 1

    run(kernel, x := np.zeros(3, np.float32), 8)
    assert x.tolist() == [0, 0, 1]
    with raises_here(ft.ExecutionError, "too large for an index"):
        run(kernel, x, 2**39)


def test_a_divisor_of_zero_in_a_loop_that_does_not_run(target):
    def downsample(x: Vector, y: Vector):
        for j in ft.loop(y.shape[0]):
            y[j] = x[j * (x.shape[0] // y.shape[0])]

    run(downsample, ints(4), y := np.ones(2, np.float32))
    assert_same(y, ints(4)[::2])
    run(downsample, ints(4), y[:0])


@pytest.mark.parametrize("divide", [lambda i, n: i % n, lambda i, n: -i // -n % 2])
def test_a_divisor_of_zero_in_a_loop_that_runs(target, divide):
    def repeat(x, y: Vector):
        for i in ft.loop(4):
            for j in ft.loop(3):
                x[i, j] = y[divide(i, y.shape[0])]

    run(repeat, x := ints(4, 3), y := np.float32([5, 6, 7]))
    assert_same(x[:, 0], y[[divide(i, 3) for i in range(4)]])
    with pytest.raises(ft.ExecutionError, match="divided by zero"):
        run(repeat, x, y[:0])
