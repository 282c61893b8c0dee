"""Each row of the table of multiply instructions, natively or through its portable emitter."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.kernels import matmul
from support.operands import BF16, full_range, ints
from support.targets import WIDE_VECTORS

BYTES = [np.int8, np.uint8]
RIGHT = dict.fromkeys(["mul", "pmaddwd1", "pmaddwd", "vpdpbusd", "usdot", "usmmla"], BYTES)
RIGHT["amx-int8"] = BYTES
RIGHT |= {"sdot": BYTES[:1], "smmla": BYTES[:1], "udot": BYTES[1:], "ummla": BYTES[1:]}


def exact(a, b):
    return a.astype(np.int64) @ b


def forced(kernel, name):
    return kernel.with_tiling(ft.Tiling(instruction=name, transposed=False))


@pytest.fixture(params=["cpu", "cpu:x86-64", WIDE_VECTORS])
def cpu(request):
    with ft.target(request.param):
        yield


@pytest.mark.parametrize("left", BYTES)
@pytest.mark.parametrize(("name", "right"), [(name, own) for name in RIGHT for own in RIGHT[name]])
def test_bytes_are_exact(cpu, name, left, right):
    a, b = full_range(23, 2099, dtype=left), full_range(2099, 43, dtype=right)
    forced(matmul, name)(a, b, out := np.empty((23, 43), np.int32))
    assert_same(out, exact(a, b))


@pytest.mark.parametrize("name", ["vdpbf16ps", "amx-bf16", "bfdot", "bfmmla"])
def test_bf16(cpu, name):
    a, b = ints(23, 1099, dtype=BF16), ints(1099, 43, dtype=BF16)
    a[0, 1::2] = np.nan
    forced(matmul, name)(a, b, out := np.empty((23, 43), np.float32))
    assert_same(out, reference(a, b))


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("pmaddubsw", lambda a, b: (a, b >> 1)),
        ("pmaddubsw", lambda a, b: (a.astype(np.uint8) & 127, b)),
        ("psignb", lambda a, b: (np.maximum(a, -127), b)),
    ],
)
def test_what_may_saturate_is_used_only_where_it_cannot(cpu, name, plain):
    a, b = full_range(23, 99), full_range(99, 43)
    a[0], b[:, 0], a[1], b[:, 1] = -128, -128, 127, 127
    kernel = ft.jit(lambda a, b: ft.matmul(*plain(a, b)))
    assert_same(forced(kernel, name)(a, b), exact(*plain(a, b)))
    with pytest.raises(ft.CompileError, match="cannot take these operands exactly"):
        forced(ft.jit(lambda a, b: a @ b), name)(a, b)


def test_a_pack_ahead_of_a_loop_has_its_offsets():
    def kernel(a, b, out):
        for i in ft.loop(0, len(a), 16):
            out[i : i + 16] += a[i : i + 16] @ b
            a[i : i + 16] = 0

    a, b, out = full_range(64, 3000), full_range(3000, 40), np.zeros((64, 40), np.int32)
    compiled = forced(ft.jit(kernel), "vpdpbusd").compile(a, b, out)
    assert "packed once" in compiled.explain()
    compiled(a.copy(), b, out)
    assert_same(out, exact(a, b))


@pytest.fixture
def in_words(monkeypatch):
    """What ``ft.prepack`` does on a CPU with dot products of bytes and of bf16."""
    monkeypatch.setattr(ft._core, "panels", lambda: (64, 4, 2))


@pytest.mark.parametrize("depth", [128, 131])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, np.int8) for name in ("pmaddwd", "vpdpbusd", "amx-int8", "smmla")),
        *((name, BF16) for name in ("fma", "vdpbf16ps", "amx-bf16")),
    ],
)
def test_weights_that_are_prepacked_in_words(cpu, in_words, name, dtype, depth):
    a, b = ints(19, depth, dtype=dtype), ints(depth, 83, dtype=dtype)
    kernel = ft.jit(lambda a, b: a @ b if dtype is np.int8 else ft.matmul(a, b, ft.DT_FP32))
    assert (forced(kernel, name)(a, ft.prepack(b)) == a.astype(float) @ b.astype(float)).all()


def test_words_are_read_in_place_and_by_any_kernel(kind, in_words):
    a, b = full_range(5, 128), full_range(128, 83)
    packed = ft.prepack(b)
    assert packed.data.shape == (2, 32, 64, 4)
    assert_same(ft.format_cast(ft.Blocked(packed.data, b.shape, packed.format), ft.Format.ND), b)
    for plain in (
        lambda a, b: a @ b,
        lambda a, b: a[:, 3:] @ b[3:, 16:],
        lambda a, b: a[:1].astype(np.float32) @ (b.astype(np.float32) / 2),
        lambda a, b: b[1::3].astype(np.int32) + b.astype(np.int32).sum(0),
        lambda a, b: b[a[0] & 63].T.astype(np.int32),
    ):
        assert (ft.jit(plain)(a, packed) == plain(a.astype(np.int64), b.astype(np.int64))).all()
    if kind == "cpu":
        text = forced(ft.jit(lambda a, b: a @ b), "vpdpbusd").compile(a, packed).explain()
        assert "right operand is read in place" in text
