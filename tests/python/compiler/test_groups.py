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


def neighbours(x, y, z):
    y[...] = x * 3
    z[...] = y + x
    x[...] = z - y * 2


def shifted_neighbours(x, y, z):
    y[:, 1:] = x[:, 1:] * 3
    z[:, 1:] = y[:, :-1] + x[:, 1:]
    x[:, :-1] = z[:, 1:] + y[:, 1:]


def broadcast_neighbours(x, y, z):
    y[...] = x + 1
    z[...] = y[:, -1:] + y[-1] + x
    y[...] = z + x


@pytest.mark.parametrize("plain", [neighbours, shifted_neighbours, broadcast_neighbours])
@pytest.mark.parametrize("shape", [(3, 21), (700, 133)])
@pytest.mark.parametrize("dtypes", ["ff", "fe", "df", "ib"])
def test_statements_in_one_nest_see_each_others_writes(plain, shape, dtypes):
    x = np.random.default_rng(0).integers(-5, 6, shape).astype(dtypes[0])
    ours, theirs = ([x.copy(), np.ones(shape, dtypes[1]), x * 0] for _ in range(2))
    ft.jit(plain)(*ours)
    plain(*theirs)
    for own, expected in zip(ours, theirs, strict=True):
        assert_same(own, expected)


@pytest.mark.parametrize("table", ["x[0] * 2", "x[0] @ x", "x.sum(0)", "(x[:1] > 0)[:, 2] * 1.0"])
def test_one_element_of_a_gather_from_a_computed_tile(table):
    plain = eval(f"lambda x, p, q: np.take_along_axis(({table})[p], q, 0)")
    operands = reals(5, 5), np.zeros(3, np.int64), np.int32([2])
    assert_close(ft.jit(plain)(*operands), plain(*operands), 1e-5)
