"""What the CPU no longer stores, and what it says of the rest."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_close, assert_same, largest_temporary
from support.operands import reals

LINES = [
    "x[:, p] * 2",
    "np.concatenate([x, -x], 1) + 1",
    "np.stack([x[:, 1::2], x[:, ::2]], -1).reshape(x.shape)",
    "(y := x.reshape(64, 4, -1), y - y.mean(2, keepdims=True))[1].reshape(x.shape)",
    "x[:2] @ x[p]",
    "x.sum(0) + (x * x).sum(0)",
]


@pytest.mark.parametrize("line", LINES)
def test_nothing_large_is_stored(line):
    plain, operands = eval(f"lambda x, p: {line}"), (reals(1024, 1024), np.arange(1024)[::-1])
    compiled = ft.jit(plain).compile(*operands)
    assert largest_temporary(compiled) < 2**19
    assert_close(compiled(*operands), plain(operands[0].astype(np.float64), operands[1]), 1e-3)


def test_shared_sums_do_not_depend_on_the_threads(set_threads):
    @ft.jit
    def kernel(x):
        total = ft.zeros(x.shape[1])
        for i in ft.loop(len(x)):
            total += ft.exp(x[i])
        return total

    x, results = reals(3000, 300), []
    assert "threads can share" in kernel.compile(x).explain()
    for count in (1, 3):
        set_threads(count)
        results.append(kernel(x))
    assert_same(*results)
    assert_close(results[0], np.exp(x.astype(np.float64)).sum(0))


def test_explain_names_temporaries_axes_and_scalar_loops():
    def kernel(x):
        x[:, 0] = 1
        return (x @ x) @ x, x.sum(0)

    said = ft.jit(kernel).compile(reals(64, 64)).explain()
    assert "a temporary of 64 x 64 is stored, in 16384 bytes, since one product gives it" in said
    assert "the reduction of axis 0 has vectors along axis 1" in said
    assert "a loop runs as scalar code" in said
