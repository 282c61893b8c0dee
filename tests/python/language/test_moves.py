"""Subscripts, assignment and conversion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fractile as ft
from support.checks import assert_same
from support.operands import BF16, FLOATS, guarded, ints

pytestmark = pytest.mark.usefixtures("target")

INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64, np.bool]


@ft.jit
def copy(x, out):
    out[...] = x


@settings(max_examples=40)
@given(arrays.basic_indices((5, 19, 21), allow_newaxis=True))
def test_subscripts(key):
    x = np.arange(5 * 19 * 21, dtype=np.float32).reshape(5, 19, 21)
    assert_same(ft.jit(lambda x, key: x[key])(x, key), np.asarray(x[key]))


BOUNDS = st.none() | st.integers(-14, 14) | st.just("i")


@settings(max_examples=40)
@given(BOUNDS, BOUNDS, st.sampled_from([1, 2, 5, -1, -3, 99]))
def test_slices_clamp_at_run_time(start, stop, step):
    def function(loop, x, out):
        for i in loop(14):
            key = slice(*(i if bound == "i" else bound for bound in (start, stop)), step)
            part = x[i // 3 :][key]
            out[i, : part.shape[0]] = part

    x = np.arange(11, dtype=np.int32)
    out, expected = np.full((2, 14, 11), -1, np.int32)
    function(range, x, expected)
    ft.jit(function)(ft.loop, x, out)
    assert_same(out, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
@pytest.mark.parametrize("shape", [(3, 5), (16, 16), (37, 67), (2, 33, 18), (700, 300)])
def test_transposing_copies(shape, dtype):
    x = (np.arange(np.prod(shape)) % 127).astype(dtype).reshape(shape)
    assert_same(ft.jit(lambda x: x.T)(x), x.T)


@pytest.mark.parametrize("shape", [(), (19,), (5, 1), (1, 1, 5, 19)])
def test_assignment_broadcasts(shape):
    x = np.asarray(ints(*shape))
    with guarded(5, 19) as out:
        copy(x, out)
    assert_same(out, x + np.zeros((5, 19)) if x.ndim < 3 else x[0, 0])


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        (np.float32, 0.1),
        (np.float16, -np.inf),
        (BF16, 3.14159),
        (BF16, np.nan),
        (np.int8, -128),
        (np.uint64, 2**64 - 1),
        (np.bool, True),
        (np.int32, np.int64(7)),
    ],
)
def test_numbers_fill(dtype, number):
    out = np.zeros((3, 19), dtype)
    copy(number, out)
    assert out.tobytes() == np.full((3, 19), number, dtype).tobytes()


@pytest.mark.parametrize("half", [np.float16, BF16])
def test_every_half_widens_exactly(half):
    x = np.arange(2**16, dtype=np.uint16).view(half)
    out = np.empty(x.shape, np.float32)
    copy(x, out)
    with np.errstate(invalid="ignore"):
        assert_same(out, x.astype(np.float32))
    assert (np.signbit(out) == (x.view(np.int16) < 0))[~np.isnan(out)].all()


@pytest.mark.parametrize("half", [np.float16, BF16])
def test_narrowing_rounds_to_nearest_even(half):
    # Every half, each tie between two halves, and the fp32 values on either side of those.
    with np.errstate(all="ignore"):
        halves = np.arange(2**16, dtype=np.uint16).view(half).astype(np.float64)
        ties = np.append((halves[:-1] + halves[1:]) / 2, [65520, 1e38]).astype(np.float32)
        x = np.concatenate([halves, ties, *(np.nextafter(ties, to) for to in (np.inf, -np.inf))])
        x = np.append(x.astype(np.float32), np.uint32([0x7F800001, 0xFFFFFFFF]).view(np.float32))
        out = np.empty(x.shape, half)
        copy(x, out)
        assert_same(out, x.astype(half))


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("dest", FLOATS)
def test_single_floats_convert(source, dest):
    out = np.zeros(1, dest)
    copy(np.full(1, 1.5, source), out)
    assert out[0] == 1.5


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_convert_by_wrapping(source):
    @ft.jit
    def spread(x, *outs):
        for out in outs:
            out.move(x)

    x = np.int64([0, 1, -1, 127, 128, 255, 256, -129, 2**31, 2**40 + 5, -(2**63)] * 3).astype(
        source
    )
    outs = [np.zeros(x.shape, dest) for dest in INTEGERS]
    spread(x, *outs)
    for out in outs:
        np.testing.assert_array_equal(out, x.astype(out.dtype))


def test_an_element_is_read_at_its_line():
    @ft.jit
    def swap(x):
        x[0, 0], x[1, 2] = x[1, 2], x[0, 0]

    x = np.float32([[1, 2, 3], [4, 5, 6]])
    swap(x)
    assert x.tolist() == [[6, 2, 3], [4, 5, 1]]


@pytest.mark.parametrize(
    ("dest", "source"),
    [(np.s_[1:], np.s_[:-1]), (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:], np.s_[::-1]), (0, 1)],
)
def test_moves_within_one_tensor(dest, source):
    def function(x):
        x[dest] = x[source]

    x, expected = ints(40, 40), ints(40, 40)
    ft.jit(function)(x)
    function(expected)
    assert_same(x, expected)


def test_transposing_in_place():
    x = ints(40, 40)
    ft.jit(lambda x: x.move(x.T))(x)
    assert_same(x, ints(40, 40).T)
