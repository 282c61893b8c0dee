"""An index, an ``ft.Scalar`` or a condition gives what the Python number would, or raises."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import run


def fill(formula, n, dtype=np.float32, scalar=None):
    """``formula(i, n)`` for four indices."""

    def kernel(x, n: ft.Scalar(scalar)):
        for i in ft.loop(4):
            x[i] = formula(i, n)

    run(kernel, x := np.zeros(4, dtype), n)
    return x


@pytest.mark.parametrize(
    "formula",
    [
        lambda i, n: 2**-i,
        lambda i, n: n**-i,
        lambda i, n: (i + 1) ** -2 * 144,
        lambda i, n: i**n + n**i,
        lambda i, n: (n > 0) + (n > 1) + (i > 1),
        lambda i, n: (n > 0) - (n > 9) - (i == n) + -(n > 0),
        lambda i, n: sum([n > 0, True, n > i]),
        lambda i, n: ((i > 0) << 10) + ((n > 0) << 9) + (n > 0) // (i > -1),
        lambda i, n: +(n > 0) + abs(n > 0),
        lambda i, n: (i - n) // 3 + (i - n) % -3 + (-n >> i) + ~i + ~n,
        lambda i, n: (n << 60) // 2**58 + (2**63 - 1 - n + n) % 7,
        lambda i, n: i / n + (-n) ** 3 + 0**i,
    ],
)
def test_arithmetic_is_pythons(kind, formula):
    np.testing.assert_allclose(fill(formula, 4), [formula(i, 4) for i in range(4)], 1e-6)


@pytest.mark.parametrize(
    ("formula", "n", "scalar", "message"),
    [
        (lambda i, n: n * n * n, 3_000_000, None, "does not fit int64"),
        (lambda i, n: n**3, 3_000_000, None, "does not fit int64"),
        (lambda i, n: 7**n, 40, None, "does not fit int64"),
        (lambda i, n: 1 << n, 63, None, "does not fit int64"),
        (lambda i, n: n + i, 2**63 - 2, None, "does not fit int64"),
        (lambda i, n: -n, -(2**63), None, "does not fit int64"),
        (lambda i, n: abs(n), -128, ft.DT_INT8, "does not fit int8"),
        (lambda i, n: n * n, 2**16, ft.DT_INT32, "does not fit int32"),
        (lambda i, n: n - 1, 0, ft.DT_UINT64, "does not fit uint64"),
        (lambda i, n: ~n, 0, ft.DT_UINT8, "makes a number negative"),
        (lambda i, n: 2**n, -1, None, r"no negative powers.*2\.0 \*\* n"),
        (lambda i, n: 8 >> n, -1, None, "negative count"),
        (lambda i, n: 1 / n, 0, None, "divided by zero"),
        (lambda i, n: n / i, 1.5, None, "divided by zero"),
        (lambda i, n: 2.5 % n, 0.0, None, "divided by zero"),
        (lambda i, n: n**0.5, -1.0, None, "not real"),
        (lambda i, n: n**-1, 0, None, "not real"),
        (lambda i, n: ~(i > 1), 0, None, "would be Python's -1 or -2"),
        (lambda i, n: i + ~(i > 1), 0, None, "would be Python's -1 or -2"),
        (lambda i, n: 2 * (~(n > 1) | (i > 1)), 0, None, "would be Python's -1 or -2"),
        (lambda i, n: ft.where(~True | (i > 1), 1, 2), 0, None, "known at compile time"),
        (lambda i, n: ft.where(~True, 1, 2), 0, None, "known at compile time"),
    ],
)
def test_what_would_differ_raises(kind, formula, n, scalar, message):
    line = formula.__code__.co_firstlineno
    with pytest.raises(ft.Error, match=rf"(?s)py:({line}|\d+: `~`).*{message}"):
        fill(formula, n, scalar=scalar)


def test_conditions_combine(kind):
    def formula(i, n):
        return ft.where(~(i > 1) & ~(n > 9) | ~~(i == 3), 1, ft.where(~(n == i), 2, 3))

    assert fill(formula, 2).tolist() == [1, 1, 3, 1]


def test_not_of_a_condition_that_is_known(kind):
    def kernel(x):
        for i in ft.loop(0, 4, 2):

            @ft.when(~(x[i : i + 2].shape[0] == 2))  # here
            def _(i=i):
                x[i : i + 2] = 0

    with raises_here(ft.CompileError, r"known at compile time.*\^ True"):
        run(kernel, np.ones(4, np.float32))


@pytest.mark.parametrize(
    "formula", [lambda i, n: n, lambda i, n: i * 50, lambda i, n: ft.full((), n, np.int8)]
)
def test_a_number_must_fit_where_it_is_written(kind, formula):
    with pytest.raises(ft.ArgumentError, match=r"(150|200) does not fit int8"):
        fill(formula, 200, np.int8)


def test_a_tile_has_no_negative_powers(kind):
    x = np.int32([1, 2, 3])
    assert_same(run(lambda x, y: x**y, x, x), x**x)
    with raises_here(ft.ExecutionError, "no negative powers"):
        run(lambda x, y: x**y, x, x - 2)  # here


def test_a_cast_number_wraps_as_a_tile(kind):
    assert fill(lambda i, n: ft.cast(n, np.int64) * n, 2**32 + 1, np.int64)[0] == 2**33 + 1


@pytest.mark.parametrize(
    "view", [lambda x: ft.reshape(x, ()), lambda x: ft.broadcast_to(x, (2,))[0, ...]]
)
def test_adding_through_a_read_only_view_without_axes(kind, view):
    def kernel(x):
        counter = view(x)
        counter += 1  # here

    with raises_here(ft.CompileError, "cannot be written"):
        run(kernel, np.ones(1, np.float32))


def test_adding_through_a_view_without_axes(kind):
    def kernel(x):
        counter, value = x[0, ...], x[1]
        counter += 1
        value += 1

    run(kernel, x := np.ones(2, np.float32))
    assert x.tolist() == [2, 1]


def test_a_condition_adds_to_a_mask_as_a_boolean(kind):
    def kernel(x: ft.Tensor([ft.DYNAMIC]), out):
        out[0] = (x.shape[0] > 0) + (x[0] > 0)
        out[1] = (x[0] > 0) + (x.shape[0] > 0)
        out[2] = (x.shape[0] > 0) + x[0]

    run(kernel, np.ones(3, np.int32), out := np.zeros(3, np.int32))
    assert out.tolist() == [1, 1, 2]
