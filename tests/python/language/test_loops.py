"""Kernels that loop over views mean what NumPy does, however they are merged or threaded."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import Config, by_views
from support.operands import guarded, ints

pytestmark = pytest.mark.usefixtures("target")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float16)


def test_two_loops_with_both_operands_transposed():
    a, b = normal(99, 69), normal(129, 99)
    with guarded(69, 129) as out:
        by_views(a, b, out, Config(a_trans=True, b_trans=True))
    np.testing.assert_allclose(out, reference(a.T, b.T), atol=1e-3, rtol=1e-3)


def test_two_loops_over_nz_operands():
    a, b = normal(128, 64), normal(128, 128)
    a_nz, b_nz = ft.format_cast(a, ft.Format.NZ), ft.format_cast(b, ft.Format.NZ)
    with guarded(64, 128) as out:
        by_views(a_nz, b_nz, out, Config(a_trans=True, b_trans=True))
    np.testing.assert_allclose(out, reference(a.T, b.T), atol=1e-3, rtol=1e-3)


def test_one_batched_matmul_and_a_move():
    @ft.jit
    def kernel(
        a: ft.Tensor([ft.STATIC] * 3, ft.DT_FP16),
        b: ft.Tensor([ft.STATIC] * 3, ft.DT_FP16),
        out: ft.Tensor([ft.STATIC] * 3, ft.DT_FP32),
    ):
        ft.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
        result = ft.matmul(a, b, out_dtype=ft.DT_FP32, a_trans=True)
        out.move(result)

    a, b = normal(3, 127, 63), normal(3, 127, 129)
    with guarded(3, 63, 129) as out:
        kernel(a, b, out)
    np.testing.assert_allclose(out, reference(a.mT, b), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("view", [[8, 24], [1, 1], [20, 50], [7, 64]])
def test_tiles_larger_than_their_views(view):
    with guarded(20, 50) as out:
        by_views(np.ones((20, 9), np.float16), np.ones((9, 50), np.float16), out, Config(view))
    assert (out == 9).all()


# Each of these runs as plain NumPy, with `range`, and as a kernel, with `ft.loop`.


def stepped(loop, a, b, out):
    for i in loop(0, len(a), 16):
        out[i : i + 16] = a[i : i + 16] @ b


def overshooting(loop, a, b, out):
    for i in loop(9):
        out[i * 16 : i * 16 + 16] = a[i * 16 : i * 16 + 16] @ b


def stopping_short(loop, a, b, out):
    for j in loop(1, 3):
        out[:, j * 10 : j * 10 + 10] = a @ b[:, j * 10 : j * 10 + 10]


def leaving_gaps(loop, a, b, out):
    for i in loop(0, len(a), 16):
        out[i : i + 11] = a[i : i + 11] @ b


def overlapping_writes(loop, a, b, out):
    for i in loop(5):
        out[i * 8 : i * 8 + 13] = a[i : i + 13] @ b


def backwards(loop, a, b, out):
    for i in loop(len(a) - 5, -1, -7):
        out[i : i + 9] = a[i : i + 9] @ b


def row_by_row(loop, a, b, out):
    for i in loop(len(a)):
        out[i] = a[len(a) - 1 - i] @ b


def triangular(loop, a, b, out):
    for i in loop(0, len(a), 12):
        for j in loop(0, i, 20):
            out[i : i + 12, j : j + 20] = a[i : i + 12, :i] @ b[:i, j : j + 20]


def flattened(loop, a, b, out):
    for t in loop(15):
        i, j = t // 3 * 16, t % 3 * 32
        out[i : i + 16, j : j + 32] = a[i : i + 16] @ b[:, j : j + 32]


def reading_the_last_iteration(loop, a, b, out):
    out[:4] = a[:4] @ b
    for i in loop(4, 64, 4):
        out[i : i + 4] = out[i - 4 : i, ::-1]


def changing_the_right_operand(loop, a, b, out):
    for i in loop(0, 60, 30):
        out[i : i + 30] = a[i : i + 30] @ b
        b[0] = a[i]


def same_rows_each_time(loop, a, b, out):
    for i in loop(4):
        out[i * 16 : i * 16 + 16] = a[:16] @ b


def two_statements(loop, a, b, out):
    for i in loop(0, len(a), 24):
        product = a[i : i + 24] @ b
        a[i : i + 24] = 1
        out[i : i + 24] = product


def carrying_a_tile(loop, a, b, out):
    state = a[:8] @ b
    for i in loop(3):
        out[i * 8 : i * 8 + 8] = state
        state[...] = state[::-1]
        state[i] = 0


def writing_its_operand(loop, a, b, out):
    for i in loop(0, len(a), 32):
        a[i : i + 32] = a[i : i + 32] @ b
    out[...] = a


def run_time_step(loop, a, b, out):
    for i in loop(1, 4):
        for j in loop(60, 0, -i * 7):
            out[j, i] = a[i, j]


def out_of_range_where_it_does_not_run(loop, a, b, out):
    for i in loop(2):
        for j in loop(i * 4):
            out[j * 16 : j * 16 + 16] = a[j * 16 : j * 16 + 16] @ b[None][(1 - i) * 10**9]


def never_running(loop, a, b, out):
    for i in loop(5, 5):
        out[i] = 0
    out[0] = 1


def check_against_numpy(function, *arrays):
    expected = [x.copy() for x in arrays]
    function(range, *expected)
    ft.jit(function)(ft.loop, *arrays)
    for actual, wanted in zip(arrays, expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize(
    "function",
    [
        stepped,
        overshooting,
        stopping_short,
        leaving_gaps,
        overlapping_writes,
        backwards,
        row_by_row,
        triangular,
        flattened,
        reading_the_last_iteration,
        changing_the_right_operand,
        same_rows_each_time,
        two_statements,
        carrying_a_tile,
        writing_its_operand,
        run_time_step,
        out_of_range_where_it_does_not_run,
        never_running,
    ],
)
def test_means_what_numpy_does(function):
    check_against_numpy(function, ints(70, 70), ints(70, 70, seed=1), np.full((70, 70), -1, "f4"))


@settings(max_examples=25)
@given(
    sizes=st.tuples(*[st.integers(0, 90)] * 3),
    start=st.integers(0, 20),
    pitches=st.tuples(st.integers(1, 40), st.integers(1, 70)),
    excess=st.sampled_from([0, 0, -1, 3]),
    dtype=st.sampled_from([np.float32, np.float16]),
    orders=st.tuples(*[st.sampled_from("CF")] * 3),
)
def test_generated_tilings(sizes, start, pitches, excess, dtype, orders):
    def function(loop, a, b, out):
        for i in loop(start, out.shape[0], pitches[0]):
            for j in loop(0, out.shape[1], pitches[1]):
                rows, columns = slice(i, i + pitches[0] + excess), slice(j, j + pitches[1])
                out[rows, columns] = a[rows] @ b[:, columns]

    m, k, n = sizes
    arrays = ints(m, k), ints(k, n), np.full((m, n), -1)
    check_against_numpy(
        function, *(x.astype(dtype, o) for x, o in zip(arrays, orders, strict=True))
    )
