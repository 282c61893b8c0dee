"""The first 910 has one kind of core, and no fixpipe. The shared suites check its results."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.operands import BF16, full_range, ints


@pytest.fixture(autouse=True)
def on_the_910():
    with ft.target("cube:910"):
        yield


def test_results_leave_through_ub():
    a = ints(200, 200, dtype=np.float16)
    report = ft.jit(lambda a: ft.gelu(a @ a + 1)).profile(a)
    assert len(report.phases) == 1
    assert report.bytes_moved["UB to GM"] == a.nbytes and "L0C to UB" in report.bytes_moved
    assert "L0C to GM" not in report.bytes_moved and "GM to UB" not in report.bytes_moved


@pytest.mark.parametrize("dtype", [np.float32, BF16])
def test_a_product_of_other_floats_shows_the_cast(dtype):
    with pytest.raises(ft.CompileError, match=r"(?s)910.py:\d+: .*ft.cast\(.*ft.DT_FP16\)"):
        ft.jit(lambda a: a @ a)(ints(16, 16, dtype=dtype))


@pytest.mark.parametrize("lhs", [np.int8, np.uint8])
@pytest.mark.parametrize("rhs", [np.int8, np.uint8])
def test_every_pair_of_signs(lhs, rhs):
    a, b = full_range(45, 200, dtype=lhs), full_range(200, 70, dtype=rhs)
    assert_same(ft.jit(lambda a, b: a @ b)(a, b), a.astype(np.int64) @ b)
