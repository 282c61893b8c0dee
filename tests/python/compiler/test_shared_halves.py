"""A half float with several users is the same for all of them."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.kernels import run
from support.operands import BF16, reals

pytestmark = pytest.mark.parametrize("half", [np.float16, BF16])


def test_each_row_has_its_greatest(target, half):
    def kernel(a):
        y = a * a + a
        return y == ft.amax(y, 1, keepdims=True)

    a = reals(64, 100, dtype=half)
    y = a * a + a
    assert_same(run(kernel, a), y == y.max(1, keepdims=True))


@pytest.mark.parametrize(
    "users",
    [
        lambda y, wide: (y, wide(y)),
        lambda y, wide: (wide(y) * 2, y > 1),
        lambda y, wide: (wide(y) - wide(y.T),),
        lambda y, wide: (wide(y[1:]), wide(y[:1] + 0 * y)),
    ],
    ids=["returned", "statements", "transposed", "views"],
)
def test_users(kind, half, users):
    a = reals(40, 40, dtype=half)
    actual = run(lambda a: users(a * a + a, lambda y: ft.cast(y, ft.DT_FP32)), a)
    for own, expected in zip(actual, users(a * a + a, lambda y: y.astype(np.float32)), strict=True):
        assert_same(own, expected)


def test_an_operand_and_a_product(kind, half):
    def kernel(a, identity):
        y = a * a
        product = y @ a
        return ft.matmul(y, identity, ft.DT_FP32), product, ft.cast(product, ft.DT_FP32)

    a = reals(40, 40, dtype=half)
    operand, product, widened = run(kernel, a, np.eye(40, dtype=half))
    assert_same(operand, a * a)
    assert_same(widened, product)


def test_a_wider_value_that_is_computed_from_a_half(kind, half):
    def kernel(a, out):
        z = ft.cast(a * a, ft.DT_FP32)
        out[0] = z
        a[...] = 0
        out[1] = z

    a, out = reals(100, dtype=half), np.empty((2, 100), np.float32)
    expected = a * a
    run(kernel, a, out)
    assert_same(out, np.stack([expected, expected]))


def test_an_index(kind, half):
    def kernel(a, table):
        y = a[0] * a[1]
        return table[ft.cast(y, ft.DT_INT32)], y

    # The product is just below 1, and rounds to it.
    step = float(np.spacing(half(1)))
    chosen, y = run(kernel, np.array([1 + step, 1 - step], half), np.arange(2))
    assert chosen == y == 1
