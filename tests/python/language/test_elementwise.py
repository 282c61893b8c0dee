"""Operators, casts and promotion give NumPy's results on every target."""

import copy
import operator

import numpy as np
import pytest
import torch

import fractile as ft
from support.checks import assert_close, assert_same
from support.kernels import run
from support.operands import BF16, FLOATS, ints, reals

INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
BITWISE = [operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift]
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 3, 7.5, 1e-40, 1e30, np.inf, -np.inf, np.nan])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def extremes(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [least, least + 1, most, most - 1, 0, 1, 2, 3, 7, 8, 31, 32, 64, 100]
    return np.array(numbers + [-1, -2, -7] * (least < 0), dtype)


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators_on_every_pair_of_extremes(target, dtype):
    def each(a, b):
        return *(f(a, b) for f in ARITHMETIC + BITWISE + COMPARISONS), -a, ~a, abs(a), a**3, a**5

    x = extremes(dtype)
    for actual, expected in zip(run(each, x[:, None], x), each(x[:, None], x), strict=True):
        assert_equal(actual, expected)


def test_float_operators_on_every_pair_of_special_values(target):
    def each(a, b, lib=ft):
        pairs = [f(a, b) for f in [*ARITHMETIC, *COMPARISONS, operator.truediv]]
        singles = [f(a) for f in (lib.round, lib.floor, lib.ceil, lib.trunc, lib.sqrt, lib.abs)]
        return *pairs, *singles, lib.maximum(a, b), lib.minimum(a, b), -a, a**2, a**-1

    a, b = SPECIAL[:, None], SPECIAL
    for actual, expected in zip(run(each, a, b), each(a, b, np), strict=True):
        assert_equal(actual, expected)


def test_powers(kind):
    x, n = abs(reals(35)) + 0.1, np.int32([-2, -1, 0, 1, 2, 3])
    for actual, expected in zip(
        run(lambda x: (x**x, 2**x, x**0.5, x**-0.5, x**-2), x),
        (x**x, 2**x, x**0.5, x**-0.5, x**-2),
        strict=True,
    ):
        assert_close(actual, expected)
    assert_equal(run(lambda n: n[:, None] ** n[2:], n), n[:, None] ** n[2:])
    with pytest.raises(ft.ExecutionError, match="no negative powers"):
        run(lambda n: n[:, None] ** n, n)


def test_booleans(target):
    def each(a, b):
        return a & b, a | b, a ^ b, ~a, a + b, a * b, a < b, a == b, a + 1

    a, b = np.array([[False], [True]]), np.array([False, True] * 9)
    for actual, expected in zip(run(each, a, b), each(a, b), strict=True):
        assert_equal(actual, expected)


def test_floats_truncate_and_saturate(target):
    x = np.float32(
        [np.nan, np.inf, -np.inf, 2.9, -2.9, 127.5, 255.9, -129, 4e4, 2**31, -3e9, 2**63, 2e19]
    )
    for dtype, actual in zip(
        INTEGERS, run(lambda x: [ft.cast(x, d) for d in INTEGERS], x), strict=True
    ):
        limits = np.iinfo(dtype)
        wanted = [int(min(max(v, limits.min), limits.max)) for v in x[1:].tolist()]
        assert actual.dtype == dtype and actual.tolist() == [0, *wanted]
    assert_equal(run(lambda x: ft.cast(x, ft.DT_BOOL), SPECIAL), SPECIAL != 0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.uint64])
def test_integers_convert_as_in_numpy(target, dtype):
    x, dtypes = extremes(dtype), [*INTEGERS, np.bool_, np.float32, np.float16]
    for wanted, actual in zip(
        dtypes, run(lambda x: [ft.cast(x, d) for d in dtypes], x), strict=True
    ):
        assert_equal(actual, x.astype(wanted))


@pytest.mark.parametrize("half", [np.float16, BF16])
def test_a_cast_always_rounds(target, half):
    x, h = reals(100), reals(100, dtype=half)
    there_and_back, to_itself = run(
        lambda x, h: (
            ft.cast(ft.cast(x, half), np.float32),
            ft.cast(ft.cast(h * h, half), np.float32),
        ),
        x,
        h,
    )
    assert_same(there_and_back, x.astype(half))
    assert_same(to_itself, h * h)


def test_bitcasts(target):
    x = reals(33)
    h = x.astype(np.float16)
    bits, back, halves = run(
        lambda x, h: (
            ft.bitcast(x, np.uint32),
            ft.bitcast(ft.bitcast(x, np.int32) & 0x7FFFFFFF, np.float32),
            ft.bitcast(h * h, np.int16),
        ),
        x,
        h,
    )
    assert_equal(bits, x.view(np.uint32))
    assert_equal(back, abs(x))
    assert_equal(halves, (h * h).view(np.int16))


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.float16, BF16, np.float32),
        (np.float16, np.float32, np.float32),
        (np.int8, np.float16, np.float16),
        (np.int16, BF16, BF16),
        (np.int32, np.float16, np.float32),
        (np.int64, BF16, np.float32),
        (np.uint8, np.int8, np.int16),
        (np.uint32, np.int32, np.int64),
        (np.bool_, np.int8, np.int8),
        (np.float16, 2.5, np.float16),
        (np.float16, np.float64(2.5), np.float16),
        (np.int8, 2, np.int8),
        (np.int8, 2.5, np.float32),
        (np.bool_, 2, np.int64),
        (np.float16, np.ones((), np.float32), np.float16),
        (np.int8, np.ones((), np.int64), np.int8),
        (np.int8, np.ones((), np.float16), np.float16),
    ],
)
def test_promotion(kind, a, b, expected):
    b = np.ones(3, b) if isinstance(b, type) else b
    left, right = run(lambda a, b: (a + b, b * a), np.ones(3, a), b)
    assert left.dtype == right.dtype == expected
    assert_same(left, 1 + np.float32(b) * np.ones(3))


def test_integers_compare_without_wrapping(kind):
    def kernel(x, n: ft.Scalar):
        return x > 300, x == -1, x < n

    x = np.uint8([0, 44, 255])
    assert [r.tolist() for r in run(kernel, x, 256)] == [[False] * 3, [False] * 3, [True] * 3]


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations_at_their_extremes(target, dtype):
    x = np.resize(np.array([-100, -13, 11, 100, np.nan], dtype), 35)
    for actual in run(lambda x: (ft.gelu(x), ft.gelu(x, approximate=True), ft.relu(x)), x):
        assert actual.dtype == dtype
        assert_close(actual, np.resize([0, 0, 11, 100, np.nan], 35), 1e-6)


def test_functions_agree_with_pytorch(kind):
    names = ["exp", "sin", "cos", "tanh", "erf", "sigmoid", "relu", "silu", "gelu", "log", "rsqrt"]
    x = reals(5, 37) * 3
    for name, actual in zip(
        names, run(lambda x: [getattr(ft, n)(x) for n in names], x), strict=True
    ):
        function = getattr(torch, name, None) or getattr(torch.nn.functional, name)
        assert_close(actual, function(torch.from_numpy(x).double()))
    expected = torch.nn.functional.gelu(torch.from_numpy(x).double(), approximate="tanh")
    assert_close(run(lambda x: ft.gelu(x, True), x), expected)
    assert run(lambda n: ft.exp(n), ints(3, dtype=np.int32)).dtype == np.float32


@pytest.mark.parametrize(
    "view", [np.s_[:, :], np.s_[::-1, ::2], np.s_[:1], np.s_[:, 3:4], np.s_[5:5]], ids=str
)
def test_broadcasts_and_strides(target, view):
    def kernel(x, y, out):
        out[view] = ft.where(x[view] > 0, ft.exp(y.T[view]), ft.clip(y[0, 1], -1, None))

    x, y, out = reals(37, 41), reals(41, 37), np.zeros((37, 41), np.float32)
    run(kernel, x, y, out)
    expected = np.zeros((37, 41))
    expected[view] = np.where(x > 0, np.exp(y.T), max(y[0, 1], -1))[view]
    assert_close(out, expected)


def test_a_number_keeps_its_range_beside_a_half(kind):
    def kernel(x, s: ft.Scalar):
        return x / 70000, x * s, x + 1

    x = np.float16([35000, 1000])
    quotient, product, _ = run(kernel, x, 1e-8)
    assert_same(quotient, (torch.from_numpy(x) / 70000).numpy())
    assert_same(product, (torch.from_numpy(x) * 1e-8).numpy())


def test_a_dtype_equals_numpy_s_and_torch_s(kind):
    def kernel(x):
        assert x.dtype == np.float16 and x.dtype == torch.float16 and x.dtype != np.float32
        y = copy.copy(x)
        y[0] = np.finfo(x.dtype).max
        return y

    x = np.zeros(2, np.float16)
    assert run(kernel, x).tolist() == [65504, 0] and not x.any()


def test_in_place_operators(kind):
    def kernel(x, n):
        alias = x[1]
        x += 1
        x[0] *= x[1]
        x[2, 3] -= 5
        x[1:] /= x[:-1] * 0 + 2
        alias **= 2
        n <<= 2
        n |= 1

    x, n = ints(4, 5), ints(6, dtype=np.int16)
    expected = x.copy(), n.copy()
    kernel(*expected)
    run(kernel, x, n)
    assert_same(x, expected[0])
    assert_same(n, expected[1])


def test_indices_are_numbers_too(kind):
    def kernel(x):
        for i in ft.loop(4):
            x[i] = x[i] * i + i / 2 + (i > 1) + ft.where((i > 0) & ~(i == 3), np.float32(2) * i, -1)
            x[i, 0] = i

    x = ints(4, 5, dtype=np.float16)
    i = np.arange(4)[:, None]
    expected = x * i + i / 2 + (i > 1) + np.where((i > 0) & (i != 3), 2 * i, -1)
    expected[:, :1] = i
    run(kernel, x)
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, n: x + x.T, r"\[4, 5\] and \[5, 4\] do not broadcast"),
        (lambda x, n: x + "1", "must be a tile"),
        (lambda x, n: round(x), "Use ft.round"),
        (lambda x, n: x & 1, "takes integers or booleans"),
        (lambda x, n: -(x > 0), "does not take booleans"),
        (lambda x, n: n + 300, "300 does not fit int8"),
        (lambda x, n: n**-1, "no negative powers"),
        (lambda x, n: n + ft.cast(n, np.uint64), "no integer type holds both"),
        (lambda x, n: n.__iadd__(0.5), "cannot write float32 to int8.*ft.cast"),
        (lambda x, n: ft.bitcast(x, np.int8), "cannot bitcast"),
        (lambda x, n: ft.cast(x, np.complex64), "complex64"),
        (lambda x, n: ft.gelu(x, "fast"), "approximate is False or True"),
    ],
)
def test_errors(kind, function, message):
    line = function.__code__.co_firstlineno
    with pytest.raises(ft.CompileError, match=rf"(?s)test_elementwise.py:{line}: .*{message}"):
        run(function, ints(4, 5), ints(3, dtype=np.int8))
