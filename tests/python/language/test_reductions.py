"""Reductions over any axes, of any dtype and layout."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_close, assert_same, raises_here
from support.kernels import run
from support.operands import BF16, ints, reals

NAMES = ["sum", "amax", "amin"]


@pytest.mark.parametrize("dim", [0, 1, -1, (0, 2), None], ids=str)
@pytest.mark.parametrize("order", ["C", "F"])
def test_axes(target, dim, order):
    x = np.asarray(ints(19, 3, 150), order=order) + np.arange(150, dtype=np.float32)
    *results, kept, mean = run(
        lambda x: [*(getattr(ft, n)(x, dim) for n in NAMES), ft.sum(x, dim, True), ft.mean(x, dim)],
        x,
    )
    for name, actual in zip(NAMES, results, strict=True):
        assert_same(actual, np.asarray(getattr(np, name)(x, dim)))
    assert_same(kept, x.sum(dim, keepdims=True))
    assert_close(mean, x.mean(dim))


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.uint8, np.uint32, np.int64, np.float16, BF16]
)
def test_dtypes(target, dtype):
    x = (ints(21, 70) * (1 if np.dtype(dtype).kind in "fV" else 40)).astype(np.int64).astype(dtype)
    results = run(lambda x: [getattr(ft, n)(x, d) for n in [*NAMES, "argmax"] for d in (0, 1)], x)
    expected = [getattr(np, n)(x, d) for n in [*NAMES, "argmax"] for d in (0, 1)]
    for actual, wanted in zip(results, expected, strict=True):
        assert actual.dtype == wanted.dtype and (actual == wanted).all()


@pytest.mark.parametrize("half", [np.float16, BF16])
def test_halves_add_up_in_fp32(target, half):
    x = np.ones((3, 4096), half)
    total, mean = run(lambda x: (ft.sum(x, 1), ft.mean(x.T * 60000, 0)), x)
    assert total.dtype == half and (total == 4096).all() and (mean == half(60000)).all()


def test_nan_wins_and_ties_go_first(target):
    x = np.zeros((4, 100), np.float32)
    x[0, [70, 99]], x[1, [3, 50]], x[2], x[1, 1] = 5, np.nan, -np.inf, np.inf
    top, bottom, first, flat = run(
        lambda x: (ft.amax(x, 1), ft.amin(x.T, 0), ft.argmax(x, 1), ft.argmax(x[::3][::-1])), x
    )
    assert_same(top, x.max(1))
    assert_same(bottom, x.min(1))
    assert first.tolist() == [70, 3, 0, 0] and flat == 170


def test_blocked_strided_and_far_apart(target):
    x = ints(70, 600)
    nz = ft.format_cast(x, ft.Format.NZ)
    results = run(
        lambda x, z: [ft.sum(t, d) for t in (x, x[::-2, 1::3], z, z[3:, 5:]) for d in (0, 1)], x, nz
    )
    expected = [t.sum(d) for t in (x, x[::-2, 1::3], x, x[3:, 5:]) for d in (0, 1)]
    for actual, wanted in zip(results, expected, strict=True):
        assert_same(actual, wanted)


def test_a_long_sum_is_accurate_on_any_number_of_threads(set_threads):
    x = abs(reals(20_000_003))
    sums = []
    for threads in (1, 2, 5):
        set_threads(threads)
        sums.append(run(lambda x: ft.sum(x), x))
    assert sums[0] == sums[1] == sums[2]
    assert_close(sums[0], x.sum(dtype=np.float64), 1e-6)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((100_000, 20), 0),
        ((5000, 300), 0),
        ((1100, 2100), 0),
        ((3, 20_000, 30), 1),
        ((150, 150, 70), (0, 1)),
        ((70, 30_001), 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_long_sums_do_not_drift(kind, shape, dim, is_dynamic):
    def total(x: ft.Tensor([ft.DYNAMIC if is_dynamic else ft.STATIC] * len(shape))):
        return ft.sum(x, dim)

    # Equal terms round the same way each time.
    steps = np.zeros(shape).sum(dim, keepdims=True)
    steps += np.linspace(1, 2, steps.size).reshape(steps.shape)
    x = np.broadcast_to(steps, shape).astype(np.float32, order="C")
    np.testing.assert_allclose(run(total, x), x.sum(dim, np.float64), rtol=1e-6)


@pytest.mark.parametrize("columns", [3, 70, 300])
def test_runs_cover_every_length(compiled_target, columns):
    @ft.jit
    def totals(x: ft.Tensor([ft.DYNAMIC, columns])):
        ft.set_vec_tile_shapes(2, 64)
        return ft.sum(x, 0), ft.sum(x[::2], 0)

    for rows in (0, 1, 16, 17, 32, 33, 65, 513, 1100):
        x = ints(rows, columns)
        for actual, part in zip(totals(x), (x, x[::2]), strict=True):
            assert_same(actual, part.sum(0))


def test_long_columns_on_any_number_of_threads(set_threads):
    x = reals(3000, 2500)
    set_threads(1)
    alone = run(lambda x: ft.sum(x, 0), x)
    set_threads(3)
    assert_same(run(lambda x: ft.sum(x, 0), x), alone)


def test_nothing(kind):
    def largest(x: ft.Tensor([ft.DYNAMIC, 3])):
        return ft.amax(x, 0)  # here

    x = np.empty((0, 3), np.float32)
    total, mean, rows = run(lambda x: (ft.sum(x, 0), ft.mean(x), ft.amax(x, 1)), x)
    assert total.tolist() == [0] * 3 and np.isnan(mean) and rows.shape == (0,)
    with raises_here(ft.ArgumentError, "an empty axis"):
        run(largest, x)


@pytest.mark.parametrize(
    ("dim", "message"), [(2, "axis 2 is out of range"), ((0, -2), "twice"), (0.5, "integer")]
)
def test_bad_axes(dim, message):
    with pytest.raises(ft.CompileError, match=message):
        run(lambda x: ft.sum(x, dim), ints(2, 3))
