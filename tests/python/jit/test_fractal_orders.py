"""The orders zZ and nZ, other block sizes, and AKG's forms of a gradient and of scales."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, reference
from support.convolutions import plain
from support.kernels import matmul
from support.operands import full_range, ints

Format = ft.Format
F16 = np.float16


@pytest.mark.parametrize(
    ("format", "options", "shape", "place"),
    [
        (Format.ZZ, {}, (5, 7, 16, 16), (1, 3, 4, 2)),
        (Format.ZN, {}, (5, 7, 16, 16), (1, 3, 2, 4)),
        (Format.ZZ, {"c0": 32}, (5, 4, 16, 32), (1, 1, 4, 18)),
        (Format.NZ, {"c0": 8, "pad_rows": False}, (13, 69, 8), (6, 20, 2)),
    ],
)
def test_storage_order(format, options, shape, place):
    x = np.zeros((69, 99), F16)
    x[20, 50] = 1
    data = ft.format_cast(x, format, **options).data
    assert data.shape == shape and np.argwhere(data).tolist() == [list(place)]
    assert_same(plain(ft.Blocked(data, x.shape, format)), x)


@pytest.mark.parametrize("dtype", [F16, np.int8])
@pytest.mark.parametrize(
    "formats",
    [(Format.ZZ, Format.ZN, Format.NZ), (Format.ZN, Format.ZZ, Format.ZN), (Format.ZZ,) * 3],
)
def test_operands_and_results(target, dtype, formats):
    a, b = ints(69, 99, dtype=dtype), ints(99, 129, dtype=dtype)
    c = np.ones((69, 129), F16 if dtype is F16 else np.int32)
    *operands, out = map(ft.format_cast, (a, b, c), formats)
    ft.jit(lambda a, b, out: out.move(a @ b))(*operands, out)
    assert_same(out.data, ft.format_cast(reference(a, b, c.dtype), formats[2]).data)


def test_the_cube_reads_them_past_l1(cube):
    a, b = (ft.format_cast(ints(64, 64, dtype=F16), f) for f in (Format.ZZ, Format.ZN))
    report = matmul.profile(a, b, np.empty((64, 64), np.float32))
    assert "GM to L0A" in report.bytes_moved and "GM to L0B" in report.bytes_moved
    assert "GM to L1" not in report.bytes_moved and len(report.phases) == 1


def test_dy_in_fractals_of_pixels(target):
    x, dy = ints(2, 20, 7, 9, dtype=F16), ints(2, 35, 5, 7, dtype=F16)
    x5, dy5 = (ft.format_cast(each, Format.NC1HWC0) for each in (x, dy))
    data = np.full((2, 3, 48, 16), np.nan, F16)
    data[:, :, :35] = dy5.data.reshape(2, 3, 35, 16)
    fractals = ft.Blocked(data.reshape(2, 3, 3, 16, 16), dy.shape, Format.NC1HWC0)
    assert_same(plain(fractals), dy)
    with ft.target("interpret"):
        expected = ft.ops.conv2d_backprop_filter(dy, x, (35, 20, 3, 3))
    assert_same(plain(ft.ops.conv2d_backprop_filter(fractals, x5, (35, 20, 3, 3))), expected)


def test_raw_scales(target):
    x = full_range(2, 35, 3, 5, dtype=np.int16).astype(np.int32)
    words = ft.ops.pack_scale(np.linspace(0.001, 0.004, 48))
    raw = ft.ops.requant(ft.format_cast(x, Format.NC1HWC0), words.reshape(1, 3, 1, 1, 16))
    assert_same(plain(raw), ft.ops.requant(x, words[:35], axis=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ft.Blocked(x, (40, 40), Format.ZZ), r"ZZ storage .* \[3, 3, 16, 16\], not"),
        (lambda x: ft.format_cast(x, Format.ZN, c0=0), "c0 cannot be 0"),
        (lambda x: ft.format_cast(x, Format.ZZ, pad_rows=False), "is for NZ, not for ZZ"),
    ],
)
def test_bad_storage(call, message):
    with pytest.raises(ft.ArgumentError, match=message):
        call(np.zeros((2, 3, 16, 16), F16))
