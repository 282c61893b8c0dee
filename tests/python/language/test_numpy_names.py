"""Plain NumPy as a kernel. tests/python/fuzz has the same on random shapes."""

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_close, assert_same, raises_here
from support.operands import ints, reals

TABLE = np.linspace(0, 1, 7)
LINES = [
    "np.exp2(x) + np.log2(abs(x)) - np.log1p(x * x) * np.expm1(x) * np.sign(x)",
    "x.mean(1, keepdims=True) + x.var(0) + np.std(x, axis=(0, 1), ddof=1)",
    "x.T.reshape(-1, 5).transpose(1, 0).mT[None].squeeze(0) * x.size / len(x)",
    "x * TABLE + np.arange(7) - np.eye(5, 7, 1) + np.full_like(x, 2)",
    "x @ np.tri(7) + np.dot(x, x[0])[:, None] + np.outer(x[:, 0], x[0])",
    "np.einsum('ij,kj,kl', x, x, x) + np.einsum('ii->', x[:, :5]) ",
    "np.einsum('...j->...', x)",
    "x[[0, -1], [2, 3]] + x[np.array([True, False, True, False, False]), 1]",
    "np.pad(x, ((9, 0), (1, 2)), 'reflect') + np.pad(x, ((4, 5), (3, 0)), constant_values=(1, 2))",
    "np.repeat(x, [1, 0, 2, 1, 3], axis=0)",
    "np.where(np.isnan(x / 0 * 0) & np.isinf(x / 0), np.cumprod(x, 1), 0)",
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("line", LINES)
def test_a_line_means_the_same(target, line):
    plain, x = eval(f"lambda x: {line}"), reals(5, 7)
    actual = ft.jit(plain)(x)
    assert actual.dtype == np.float32
    assert_close(actual, plain(x.astype(np.float64)))


def test_pytorch_s_names(kind):
    def lines(module, x):
        soft = (ft if module is ft else torch.nn.functional).softplus(x * 20)
        return soft, module.logsumexp(x * 200, 1), module.permute(x, (1, 0))

    x = reals(5, 7)
    for own, theirs in zip(ft.jit(lines)(ft, x), lines(torch, torch.tensor(x)), strict=True):
        assert_close(own, theirs)


def test_making_tiles(kind):
    made = ft.jit(
        lambda x: (ft.ones(3), ft.eye(2, 3, 1), ft.arange(7, 0, -3), ft.arange(0, 1, 0.25))
    )(ints(1))
    assert [each.tolist() for each in made] == [
        [1] * 3,
        [[0, 1, 0], [0, 0, 1]],
        [7, 4, 1],
        [0, 0.25, 0.5, 0.75],
    ]
    assert [each.dtype for each in made] == [np.float32, np.float32, np.int64, np.float32]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint32, np.int8])
def test_orders_are_stable_with_nan_last(target, dtype):
    x = ints(3, 300).astype(np.int64).astype(dtype)
    if x.dtype.kind == "f":
        x[:, ::7], x[:, 3], x[:, 4], x[:, 5] = np.nan, -0.0, np.inf, -np.inf
    values, order, (least, where) = (
        *(r := ft.jit(lambda x: (ft.sort(x), ft.argsort(x), *ft.topk(x, 5, largest=False)))(x))[:2],
        r[2:],
    )
    assert_same(values, np.sort(x))
    assert_same(order, np.argsort(x, stable=True))
    assert_same(least, values[:, :5])
    assert_same(where, order[:, :5])


def test_the_last_write_wins_and_adds_are_in_order(target):
    @ft.jit
    def kernel(x, y, at, terms):
        x[at] += terms
        ft.add_at(y, at, terms)

    x, y = np.zeros((2, 3), np.float32)
    kernel(x, y, np.array([1, 1, 1, 1, 0]), np.float32([1, 2**25, -(2**25), 3, 4]))
    assert x.tolist() == y.tolist() == [4, 3, 0]


@pytest.mark.parametrize("at", [7, -1])
@pytest.mark.parametrize("count", [3, 5000])
def test_an_index_out_of_range(kind, at, count):
    x, indices = ints(7), np.array([0] * count + [at])
    with raises_here(ft.ExecutionError, f"index {at} is out of range"):
        ft.jit(lambda x, i: x[i] * 2)(x, indices)  # here
    assert ft.jit(lambda x, i: ft.take(x, i, fill_value=9))(x, indices)[-1] == 9


def test_a_write_out_of_range_changes_nothing(kind):
    x = np.zeros(7, np.float32)
    with raises_here(ft.ExecutionError, "index 7 is out of range"):
        ft.jit(lambda x, i: ft.add_at(x, i, 1))(x, np.array([0, 7]))  # here
    assert not x.any()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x: x[x > 0], "depends on values.*ft.where"),
        (np.nonzero, "depends on values.*ft.where"),
        (np.where, "depends on values"),
        (np.median, "nearest that can is np.sort"),
        (np.arctan, "NumPy's arctan cannot run"),
        (lambda x: np.einsum("ij,jk->ik", x, x), "'j' has the sizes 7 and 5"),
        (lambda x: np.einsum("ij->ik", x), "'k' must be in an operand"),
        (lambda x: np.einsum("i,j", x), "2 terms for 1"),
        (lambda x: np.einsum("i1", x), "only letters"),
        (lambda x: np.add(x, 1, out=np.zeros((5, 7))), "ft.zeros"),
        (lambda x: np.zeros((5, 7)).__setitem__(..., x), "ft.zeros"),
        (lambda x: ft.topk(x, 8), "k is 8"),
        (lambda x: np.split(x, 2), "does not split"),
        (lambda x: np.pad(x, 1, "wrap"), "mode is one of"),
    ],
)
def test_errors(wrong, message):
    with pytest.raises(ft.CompileError, match=f"(?s)test_numpy_names.py:.*{message}"):
        ft.jit(lambda x: wrong(x))(ints(5, 7))
