"""AVX-512's register tiles give right results, on a host with any vectors."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import check_matmul, matmul
from support.operands import FLOATS, full_range, ints, squares
from support.targets import WIDE_VECTORS


@pytest.fixture(autouse=True)
def wide():
    with ft.target(WIDE_VECTORS):
        yield


def test_the_tilings_are_those_of_avx512():
    imitated = next(matmul.tilings(*squares(512)))
    with ft.target("cpu:x86-64-v4"):
        assert imitated == next(matmul.tilings(*squares(512)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 70, 129), (5, 33, 1), (13, 600, 65), (97, 31, 191)])
def test_ragged_floats(shape, dtype):
    m, k, n = shape
    check_matmul(ints(m, k, dtype=dtype), ints(k, n, dtype=dtype))
    check_matmul(ints(k, m, dtype=dtype).T, ints(n, k, dtype=dtype).T, dtype)


def test_integers():
    a, b = full_range(29, 131), full_range(131, 83)
    assert_same(ft.ops.matmul(a, b), a.astype(np.int64) @ b)


@pytest.mark.parametrize("n", [17, 34, 67, 72])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_last_columns_as_dot_products(n, dtype):
    @ft.jit
    def accumulate(a, b, c):
        c += ft.relu(ft.matmul(a, b, ft.DT_FP32))

    forced = accumulate.with_tiling(ft.Tiling(edge_dots=True, transposed=False, scheme="outer"))
    a, b, c = ints(29, 77, dtype=dtype), ints(77, n, dtype=dtype), ints(29, n)
    expected = c + np.maximum(reference(a, b), 0)
    last = "column" if n % 16 == 1 else f"{n % 16} columns"
    assert f"dot products give its last {last}" in forced.compile(a, b, c).explain()
    forced(a, b, c)
    assert_same(c, expected)
