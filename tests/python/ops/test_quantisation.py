"""The quantisation ops, bit for bit against a NumPy statement of docs/quantisation.md."""

import numpy as np
import pytest
import torch

import fractile as ft
from fractile import ops
from support.checks import compiling_at_most
from support.operands import full_range, reals

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

f16, f32 = np.float16, np.float32
ROUNDINGS = {"Round": np.rint, "Floor": np.floor, "Ceil": np.ceil, "Trunc": np.trunc}


def sat(values, dtype):
    return np.clip(
        np.nan_to_num(values.astype(np.float64)), np.iinfo(dtype).min, np.iinfo(dtype).max
    ).astype(dtype)


def fields(words):
    words = np.asarray(words).astype(object)
    scale = np.asarray(words % 2**32 // 2**13 * 2**13).astype(np.uint32).view(f32)
    offset, shift = (words // 2**37 + 256) % 512 - 256, words // 2**32 % 16 + 1
    return scale, np.asarray(offset).astype(np.int64), np.asarray(shift).astype(np.int64)


def quant(x, scale, offset=0.0, sqrt_mode=False, round_mode="Round"):
    t = f16(x) * f16(scale)
    t = t * f16(scale) if sqrt_mode else t
    return sat(ROUNDINGS[round_mode](t + f16(offset)), np.int8)


def dequant(x, scale, sqrt_mode=False, relu=False):
    scale = fields(scale)[0] if np.asarray(scale).dtype == np.uint64 else f32(scale)
    y = f16(f32(x) * scale)
    y = f16(f32(y) * scale) if sqrt_mode else y
    return np.where(y <= 0, f16(0), y) if relu else y


def requant(x, words, relu=False):
    scale, offset, _ = fields(words)
    v = f32(x) * scale
    return sat(np.rint(np.maximum(v, 0) if relu else v).astype(np.float64) + offset, np.int8)


def dequant_s16(x, words, x1=0, relu=False):
    t = sat(x.astype(np.int64) >> fields(words)[2], np.int16).astype(np.int64)
    return sat((np.maximum(t, 0) if relu else t) + x1, np.int16)


def requant_s16(x, words, x1=0, relu=False):
    t = sat(x.astype(np.int64) + x1, np.int16)
    t = np.maximum(t, 0) if relu else t
    return requant(t, words), t


def assert_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(
        actual.view(f"u{actual.itemsize}"), expected.view(f"u{actual.itemsize}")
    )


def sums(*shape):
    """Small values, which make ties, and some of every size."""
    rng = np.random.default_rng(shape)
    x = (rng.integers(-(2**31), 2**31, shape) >> rng.integers(0, 30, shape)).astype(np.int32)
    x.flat[:3] = -(2**31), 2**31 - 1, 2**24 + 1
    return x


def words(channels):
    number = np.arange(channels)
    return ops.pack_scale(
        np.resize([0.5, 0.1, 0.25, 3e-5, 1.5], channels), number * 37 % 512 - 256, number % 16 + 1
    )


def test_scale_words():
    packed = ops.pack_scale([1.0, 0.1, 0.5], torch.tensor([0, 0, -3]))
    assert packed.dtype == np.uint64
    assert packed.tolist() == [0x000040003F800000, 0x000040003DCCC000, 0x00007FA03F000000]
    assert fields(packed)[0][1] == 0.0999755859375
    assert ops.pack_scale(1, shift=16) == 0x0000400F3F800000


@pytest.mark.parametrize("round_mode", ROUNDINGS)
@pytest.mark.parametrize("sqrt_mode", [False, True])
def test_quant_of_every_fp16(target, round_mode, sqrt_mode):
    x = np.arange(2**16, dtype=np.uint16).view(f16)
    with compiling_at_most(1):
        for scale, offset in [(1, 0), (0.3, -2.7), (-117.3, 0.5), (1 + 2**-11 + 2**-40, 0)]:
            actual = ops.quant(x, scale, offset, sqrt_mode=sqrt_mode, round_mode=round_mode)
            assert_bits(actual, quant(x, scale, offset, sqrt_mode, round_mode))


def test_quant_rounds_at_each_step(target):
    assert ops.quant(f32([58.3125]), 0.3).tolist() == [18]


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("channels", [1, 35])
def test_each_op(target, relu, channels):
    x, w, scale = sums(37, 35), words(channels), abs(reals(channels)) / 50
    small, x1 = x.astype(np.int16), sums(35, 37).T.astype(np.int16)
    assert_bits(ops.dequant(x, w, relu=relu), dequant(x, w, relu=relu))
    assert_bits(ops.dequant(x, f16(scale), relu=relu), dequant(x, f16(scale), relu=relu))
    assert_bits(ops.dequant(x, scale, sqrt_mode=True, relu=relu), dequant(x, scale, True, relu))
    assert_bits(ops.requant(x, w, relu=relu), requant(x, w, relu))
    assert_bits(ops.dequant_s16(x, w, x1[0], relu=relu), dequant_s16(x, w, x1[0], relu))
    both = ops.requant_s16(small, w, x1, relu=relu, dual_output=True)
    for actual, expected in zip(both, requant_s16(small, w, x1, relu), strict=True):
        assert_bits(actual, expected)


def test_numbers_and_other_axes(kind):
    x, w = sums(5, 3, 7), words(3)
    assert_bits(ops.requant(x, w, axis=1), requant(x, w[:, None]))
    assert_bits(ops.requant(x, w[1]), requant(x, w[1]))
    assert_bits(ops.dequant_s16(x, words(5), axis=0), dequant_s16(x, words(5)[:, None, None]))
    assert_bits(
        ops.requant_s16(x.astype(np.int16), w[:1]), requant_s16(x.astype(np.int16), w[0])[0]
    )
    for scale in (0.01, 2, w[1]):
        assert_bits(ops.dequant(x, scale), dequant(x, scale))


@pytest.mark.parametrize(
    ("format", "shape", "along"),
    [(ft.Format.NZ, (2, 19, 37), (37,)), (ft.Format.NC1HWC0, (2, 37, 3, 5), (1, 37, 1, 1))],
)
def test_blocked_tensors(target, format, shape, along):
    def blocked(x):
        return ft.format_cast(x, format)

    x, real, w = sums(*shape), reals(*shape) * 90, words(37)
    small, each, scale = x.astype(np.int16), w.reshape(along), reals(37)
    for actual, expected in [
        (ops.quant(blocked(real), scale, 1.5), quant(real, scale.reshape(along), 1.5)),
        (ops.dequant(blocked(x), blocked(np.atleast_2d(each))), dequant(x, each)),
        (ops.requant(blocked(x), w), requant(x, each)),
        (ops.dequant_s16(blocked(x), w), dequant_s16(x, each)),
        (ops.requant_s16(blocked(small), w, blocked(small)), requant_s16(small, each, small)[0]),
    ]:
        assert (actual.format, actual.shape) == (format, shape)
        assert_bits(actual.data, blocked(expected).data)


@pytest.mark.parametrize(("op", "reference"), [(ops.requant, requant), (ops.dequant, dequant)])
@pytest.mark.parametrize("channels", [1, 83])
def test_after_a_matmul(compiled_target, op, reference, channels):
    @ft.jit
    def kernel(a, b, bias, w):
        return op(ops.matmul(a, b, bias=bias), w, relu=True)

    a, b, bias = full_range(70, 200), full_range(200, 83), sums(83) >> 12
    w = ops.pack_scale(np.resize([2**-11, 7e-4], channels), np.arange(channels) - 40)
    expected = reference((a.astype(np.int64) @ b + bias).astype(np.int32), w, relu=True)
    assert_bits(kernel(a, b, bias, w), expected)
    compiled = kernel.compile(a, b, bias, w)
    assert "fused into the matmul's epilogue" in compiled.explain()
    assert "<70x83xi32>" not in "".join(
        line for line in compiled.ir("layout").splitlines() if "tile.alloc" in line
    )
    if compiled_target in ("cube:910b", "cube:950"):
        assert "mmad adds the bias, fixpipe scales, fixpipe applies ReLU" in compiled.explain()


X = sums(4, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.requant(X, words(4)), r"'scale' has shape \[4\].*5 channels of \[4, 5\]"),
        (lambda: ops.quant(f32(X), reals(3)), r"'scale' has shape \[3\]"),
        (lambda: ops.quant(f32(X), 1, reals(4, 5)), r"'offset' has shape \[4, 5\]"),
        (lambda: ops.quant(f32(X), words(5)), "'scale' must hold float16"),
        (lambda: ops.quant(X, 1), "'x' must hold float16"),
        (lambda: ops.quant(f32(X), 1, round_mode="round"), "round_mode='round' is not a mode"),
        (lambda: ops.requant(X, reals(5)), "'scale' must hold uint64.*pack_scale"),
        (lambda: ops.requant(X, 3), "'scale' is a plain integer"),
        (lambda: ops.dequant(X, X[0]), "'scale' must hold .* not int32"),
        (lambda: ops.dequant(X, words(5), sqrt_mode=True), "sqrt_mode needs a float 'scale'"),
        (lambda: ops.dequant(X, words(5)[0], sqrt_mode=True), "'scale' is a word.*sqrt_mode"),
        (lambda: ops.dequant(X, 1.0, axis=2), "axis 2 is out of range"),
        (lambda: ops.dequant_s16(X, words(5), X[0]), "'x1' must hold int16"),
        (lambda: ops.requant_s16(np.int16(X), words(5), np.int16(X[0])), "'x1' has shape"),
        (lambda: ops.pack_scale(1, 256), "'offset' must hold integers from -256 to 255"),
        (lambda: ops.pack_scale(1, shift=0), "'shift' must hold integers from 1 to 16"),
        (lambda: ops.pack_scale(1e39), "'scale' must be finite"),
        (lambda: ops.pack_scale([1, 2], [1, 2, 3]), "do not broadcast"),
    ],
)
def test_errors_name_the_argument(kind, call, message):
    line = call.__code__.co_firstlineno
    with pytest.raises(ft.ArgumentError, match=rf"(?s)test_quantisation.py:{line}: .*{message}"):
        call()
