"""A product or a convolution leaves its result in L1 for the next one."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same
from support.convolutions import FORMATS, plain, stored
from support.operands import full_range, ints

CHIPS = ["cube:910", "cube:910b", "cube:950"]


@ft.jit
def mlp(x, first, second, where=None):
    hidden = ft.relu(x @ first)
    return (ft.place(hidden, where) if where else hidden) @ second


@ft.jit
def two_convolutions(x, first, words, second, where=None, **geometry):
    codes = ft.ops.requant(ft.ops.conv2d(x, first, padding=1), words, relu=True, axis=1)
    return ft.ops.conv2d(ft.place(codes, where) if where else codes, second, **geometry)


def written(report):
    return sum(count for path, count in report.bytes_moved.items() if path.endswith("to GM"))


@pytest.mark.parametrize("on", CHIPS)
def test_an_mlp_is_fused_by_cost(on):
    shapes = [2048, 256], [256, 256], [256, 256]
    tensors = [ft.Tensor(shape, ft.DT_FP16) for shape in shapes]
    with ft.target(on):
        fused, apart = (mlp.profile(*tensors, where, compute=False) for where in (None, "GM"))
    assert written(fused) == 2048 * 256 * 2 < written(apart)
    assert fused.seconds < apart.seconds


@pytest.mark.parametrize("on", CHIPS)
def test_convolutions_are_fused_by_cost(on):
    x = stored(np.zeros((8, 64, 56, 56), np.int8), "blocked")
    w = stored(np.zeros((64, 64, 3, 3), np.int8), "blocked", ft.Format.FRACTAL_Z)
    words = ft.ops.pack_scale(np.ones(64))
    with ft.target(on):
        fused, apart = (
            two_convolutions.profile(x, w, words, w, where, padding=1, compute=False)
            for where in (None, "GM")
        )
    # Beside the result, a scale and an offset for each channel are unpacked.
    assert written(fused) == 4 * x.data.size + 8 * 64 < written(apart)
    assert fused.seconds < apart.seconds


@pytest.mark.parametrize("on", CHIPS)
def test_a_fused_mlp_is_right(on):
    shapes = (700, 40), (40, 200), (200, 9)
    arrays = [ints(*shape, dtype=np.float16) % 2 for shape in shapes]
    with ft.target("interpret"):
        expected = mlp(*arrays)
    with ft.target(on):
        assert_same(mlp(*arrays, "L1"), expected)


@pytest.mark.parametrize("on", CHIPS)
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("image", "taps", "geometry"),
    [
        ((2, 40, 37, 23), (3, 3), {"padding": 1}),
        ((1, 7, 50, 9), (5, 2), {"padding": (3, 0, 0, 1), "stride": (2, 1), "dilation": (2, 1)}),
        ((3, 33, 6, 70), (1, 1), {"stride": 2}),
    ],
)
def test_fused_convolutions_are_right(on, format, image, taps, geometry):
    x = stored(full_range(*image), format)
    first, second = (
        stored(full_range(*shape), format, ft.Format.FRACTAL_Z)
        for shape in [(35, image[1], 3, 3), (20, 35, *taps)]
    )
    words = ft.ops.pack_scale(np.resize([2**-11, 7e-4], 35), np.arange(35) - 9)
    with ft.target("interpret"):
        expected = plain(two_convolutions(x, first, words, second, **geometry))
    with ft.target(on):
        for where in (None, "L1"):
            actual = two_convolutions(x, first, words, second, where, **geometry)
            assert_same(plain(actual), expected)


@pytest.mark.parametrize("on", CHIPS)
@pytest.mark.parametrize(
    ("width", "taps", "geometry"),
    [
        (9, (1, 1), {"stride": (1, 3)}),
        (33, (1, 1), {"padding": (0, 0, -1, 0)}),
        (33, (2, 1), {}),
        (5, (2, 1), {"stride": 2, "dilation": 2}),
    ],
)
def test_windows_that_are_nearly_a_plain_matrix(on, width, taps, geometry):
    x = stored(full_range(3, 16, 41, width), "channels_last")
    first, second = full_range(35, 16, 3, 3), stored(full_range(8, 35, *taps), "channels_last")
    arguments = x, first, ft.ops.pack_scale(2**-10), second
    with ft.target("interpret"):
        expected = two_convolutions(*arguments, **geometry)
    with ft.target(on):
        assert_same(two_convolutions(*arguments, "L1", **geometry), expected)
