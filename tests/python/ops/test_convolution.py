"""The four convolution ops, against PyTorch in float64."""

import dataclasses
import json
import re

import numpy as np
import pytest
import torch
from torch.nn import functional

import fractile as ft
from support import ROOT
from support.checks import assert_close, assert_same, compiling_at_most, largest_temporary
from support.convolutions import FORMATS, Geometry, as_double, plain, random_geometry, stored
from support.operands import FLOATS, full_range, ints, reals
from support.processes import run_python

LAYERS = json.loads((ROOT / "tools/bench/shapes/resnet50-conv.json").read_text())["shapes"]
SMALL = Geometry((2, 5, 9, 12), (7, 5, 3, 2), (2, 1), (1, 0, 2, 1), (1, 2))
DEPTHWISE = Geometry((2, 19, 9, 21), (19, 1, 3, 2), (1, 2), (1, 1, 2, 0), (2, 1), 19)


def resnet(layer, batch):
    shape = (batch, *layer["input"][1:])
    return Geometry(shape, *(tuple(layer[key]) for key in ("filter", "stride", "padding")))


@pytest.mark.parametrize("seed", range(18))
def test_generated_geometries(kind, seed):
    random_geometry(seed).check(FORMATS[seed % 3], FLOATS[seed // 3 % 3])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("geometry", [SMALL, DEPTHWISE], ids=["dense", "depthwise"])
def test_every_target(target, geometry, format):
    geometry.check(format, np.float16)


@pytest.mark.parametrize(
    "geometry",
    [
        Geometry((1, 3, 2, 3), (17, 3, 5, 4), padding=(2, 3, 1, 2)),
        Geometry((2, 17, 11, 8), (3, 17, 1, 1), stride=(3, 2)),
        Geometry((2, 1, 9, 8), (1, 1, 2, 3), stride=(4, 6), dilation=(2, 3)),
        Geometry((1, 3, 9, 12), (3, 3, 2, 3), padding=(-1, 2, 1, -3)),
        Geometry((1, 2, 12, 13), (2, 1, 10, 9), padding=(1, 1, 1, 1), groups=2),
    ],
    ids=["large filter", "remainder", "shared factor", "crop", "many taps"],
)
def test_corners(kind, geometry):
    geometry.check()


@pytest.mark.parametrize("seed", range(100, 112))
@pytest.mark.parametrize("is_packed", [False, True])
def test_an_image_read_in_place(seed, is_packed):
    shape, filter, stride, padding, dilation, _ = dataclasses.astuple(random_geometry(seed))
    x, w = ints(*shape, dtype=FLOATS[seed % 3]), ints(filter[0] + 9, shape[1], *filter[2:])
    kernel = ft.ops.conv2d.with_tiling(ft.Tiling(transposed=True, scheme="outer", pack_lhs=False))
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    image, filters = (
        stored(x, FORMATS[seed // 3 % 2]),
        ft.prepack(w, filter=True) if is_packed else w,
    )
    padded = functional.pad(as_double(x), (*padding[2:], *padding[:2]))
    expected = functional.conv2d(padded, as_double(w), None, stride, 0, dilation)
    assert_same(plain(kernel(image, filters, **options)), expected.float().numpy())


def test_a_prepacked_filter_is_a_filter_like_any_other(target):
    x, w = ints(2, 4, 9, 8, dtype=np.float16), ints(40, 2, 3, 2, dtype=np.float16)
    packed = ft.prepack(w, filter=True)
    assert_same(ft.format_cast(packed, ft.Format.ND), w)
    assert_same(ft.ops.conv2d(x, packed, groups=2), ft.ops.conv2d(x, w, groups=2))


@pytest.mark.parametrize("number", range(len(LAYERS)))
def test_resnet_layers(number):
    resnet(LAYERS[number], 2).check(FORMATS[number % 2])


@pytest.mark.parametrize("number", [9, 14, 23, 24])
def test_resnet_layers_on_the_cube(cube, number):
    resnet(LAYERS[number], 1).check(FORMATS[number % 3], np.float16, ["forward", "input", "filter"])


def test_padding_stride_and_dilation_by_axis(target):
    x, w = np.ones((1, 1, 5, 9), np.float32), np.ones((1, 1, 2, 3), np.float32)
    y = ft.ops.conv2d(x, w, stride=(2, 1), dilation=(1, 3), padding=(0, 1, 2, 1))
    assert y[0, 0].tolist() == [[4, 4, 6, 6, 6, 4]] * 2 + [[2, 2, 3, 3, 3, 2]]


def test_input_that_no_window_reaches_has_no_gradient(target):
    dy, w = np.ones((1, 1, 2, 2), np.float32), np.ones((1, 1, 3, 3), np.float32)
    dx = ft.ops.conv2d_backprop_input(dy, w, (1, 1, 6, 6), stride=2)
    assert_same(dx[0, 0], np.outer(*[[1, 1, 2, 1, 1, 0]] * 2))


@pytest.mark.parametrize("geometry", [SMALL, DEPTHWISE], ids=["dense", "depthwise"])
def test_bias_and_activation_are_rounded_once(kind, geometry):
    x, w = reals(*geometry.input, dtype=np.float16), reals(*geometry.filter, dtype=np.float16)
    bias = reals(geometry.filter[0])
    exact = functional.gelu(as_double(geometry.expected(x, w) + bias[:, None, None])).numpy()
    y = ft.ops.conv2d(x, w, bias, act="gelu", **geometry.options)
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, exact, 2**-11 + 1e-5, 1e-5)
    wide = ft.ops.conv2d(x, w, bias, act="gelu", out_dtype=ft.DT_FP32, **geometry.options)
    assert_close(wide, exact)


def test_statistics_come_before_rounding(kind):
    x, w = np.full((2, 1, 3, 5), 683, np.float16), np.full((2, 1, 1, 1), 3, np.float16)
    y, squares, mean = ft.ops.conv2d_bn1(x, w)
    assert (y == 2048).all() and mean.dtype == squares.dtype == np.float32
    assert mean.tolist() == [2049] * 2
    np.testing.assert_allclose(squares, 2049**2, 1e-6)


def test_a_new_bias_compiles_nothing():
    x, w = ints(*SMALL.input), ints(*SMALL.filter)
    with compiling_at_most(1):
        for bias in (2, 0.5):
            assert_same(ft.ops.conv2d(x, w, bias, **SMALL.options), SMALL.expected(x, w) + bias)


@pytest.mark.parametrize("formats", [(0, 1), (1, 0), (0, 2), (2, 0), (2, 1)])
def test_operands_may_differ_in_format_and_dtype(kind, formats):
    x, w = ints(*SMALL.input, dtype=np.float16), ints(*SMALL.filter)
    filter = stored(w, FORMATS[formats[1]], ft.Format.FRACTAL_Z)
    y = plain(ft.ops.conv2d(stored(x, FORMATS[formats[0]]), filter, **SMALL.options))
    assert y.dtype == np.float32
    assert_same(y, SMALL.expected(x, w))


@pytest.mark.parametrize("format", [torch.contiguous_format, torch.channels_last])
def test_results_keep_the_memory_format(kind, format):
    x = torch.ones(2, 4, 5, 6).contiguous(memory_format=format)
    w = torch.ones(3, 4, 2, 2)
    y = ft.ops.conv2d(x, w)
    results = [
        y,
        ft.ops.conv2d_bn1(x, w)[0],
        ft.ops.conv2d_backprop_input(y, w, x.shape),
        ft.ops.conv2d_backprop_filter(y, x, w.shape),
    ]
    assert all(result.is_contiguous(memory_format=format) for result in results)


def test_blocked_results_have_zero_padding(kind):
    x, w = ints(*SMALL.input, dtype=np.float16), ints(*SMALL.filter, dtype=np.float16)
    image, filter = stored(x, "blocked"), ft.format_cast(w, ft.Format.FRACTAL_Z)
    image.data[..., 5:] = filter.data[..., 5:] = filter.data[:, :, 7:] = np.nan
    y = ft.ops.conv2d(image, filter, 1.0, **SMALL.options)
    assert y.format is ft.Format.NC1HWC0
    assert_same(y.data, stored((SMALL.expected(x, w) + 1).astype(np.float16), "blocked").data)
    dw = ft.ops.conv2d_backprop_filter(y, image, w.shape, **SMALL.options)
    assert dw.format is ft.Format.FRACTAL_Z
    assert_same(dw.data, ft.format_cast(plain(dw), ft.Format.FRACTAL_Z).data)


def test_fractal_z_storage():
    w = ints(20, 35, 2, 3, dtype=np.int8)
    blocked = ft.format_cast(w, ft.Format.FRACTAL_Z)
    assert blocked.data.shape == (2 * 2 * 3, 2, 16, 32) and ft.Format.FRACTAL_Z == 4
    for (co, ci, y, x), value in np.ndenumerate(w):
        assert blocked.data[(ci // 32 * 2 + y) * 3 + x, co // 16, co % 16, ci % 32] == value
    assert_same(plain(ft.Blocked(blocked.data, w.shape, 4)), w)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("geometry", [SMALL, DEPTHWISE], ids=["dense", "depthwise"])
@pytest.mark.parametrize("narrow", [ft.ops.dequant, ft.ops.requant], ids=["dequant", "requant"])
def test_int8(target, geometry, format, narrow):
    @ft.jit
    def layer(x, w, bias, scale):
        return narrow(ft.ops.conv2d(x, w, bias, **geometry.options), scale, relu=True, axis=1)

    x, w = full_range(*geometry.input), full_range(*geometry.filter)
    bias = ints(w.shape[0], dtype=np.int32) * 1000
    scale = ft.ops.pack_scale(np.linspace(0.001, 0.01, w.shape[0], dtype=np.float32), 3)
    sums = (geometry.expected(x, w) + bias[:, None, None]).astype(np.int32)
    operands = stored(x, format), stored(w, format, ft.Format.FRACTAL_Z), bias
    with ft.target("interpret"):
        expected = narrow(sums, scale, relu=True, axis=1)
    assert_same(plain(layer(*operands, scale)), expected)
    if target != "interpret" and "cube" not in target:
        tiled = layer.compile(*operands, scale).ir("tiled")
        assert not re.search(f"tile.alloc.*<{'x'.join(map(str, sums.shape))}xi32>", tiled)


def test_int8_sums_are_exact(kind):
    x, w = full_range(1, 300, 4, 5, dtype=np.uint8), full_range(3, 300, 3, 3)
    y = ft.ops.conv2d(x, w)
    assert y.dtype == np.int32
    assert_same(y, Geometry(x.shape, w.shape).expected(x, w))


@pytest.mark.parametrize("geometry", [SMALL, DEPTHWISE], ids=["dense", "depthwise"])
@pytest.mark.parametrize("format", FORMATS[:2])
def test_dynamic_batch_and_image(kind, geometry, format):
    image = ft.Tensor([ft.DYNAMIC, ft.STATIC, ft.DYNAMIC, ft.DYNAMIC])

    @ft.jit
    def everything(x: image, w):
        y, squares, _ = ft.ops.conv2d_bn1(x, w, **geometry.options)
        dy = ft.ops.conv2d(x, w, **geometry.options)
        dx = ft.ops.conv2d_backprop_input(dy, w, x.shape, **geometry.options)
        return y, squares, dx, ft.ops.conv2d_backprop_filter(dy, x, w.shape, **geometry.options)

    w = ints(*geometry.filter)
    for batch, height, width in [(2, 9, 12), (3, 6, 5), (1, 4, 2)]:
        x = ints(batch, geometry.input[1], height, width)
        leaves = [as_double(array).requires_grad_() for array in (x, w)]
        y = geometry.forward(*leaves)
        expected = y, (y * y).mean((0, 2, 3)), *torch.autograd.grad(y, leaves, y)
        for result, wanted in zip(everything(stored(x, format), w), expected, strict=True):
            assert_close(result, wanted.detach())


def test_empty_batch_and_no_channels(kind):
    w = ints(4, 3, 2, 2)
    assert ft.ops.conv2d(ints(0, 3, 5, 6), w).shape == (0, 4, 4, 5)
    assert_same(ft.ops.conv2d_backprop_filter(ints(0, 4, 4, 5), ints(0, 3, 5, 6), w.shape), 0 * w)
    assert_same(ft.ops.conv2d(ints(2, 0, 5, 6), ints(4, 0, 2, 2), 1.0), np.ones((2, 4, 4, 5)))


def test_threads_change_no_bit(set_threads):
    x, w, dy = reals(3, 40, 30, 28), reals(70, 40, 3, 3), reals(3, 70, 28, 26)

    def results(threads):
        set_threads(threads)
        return [
            *ft.ops.conv2d_bn1(x, w),
            ft.ops.conv2d_backprop_input(dy, w, x.shape),
            ft.ops.conv2d_backprop_filter(dy, x, w.shape),
        ]

    for one, many in zip(results(1), results(5), strict=True):
        assert_same(one, many)


@pytest.mark.parametrize(
    ("x", "w", "options", "message"),
    [
        ((1, 3, 8, 9), (4, 5, 3, 3), {}, "has 3 channels, and the filter takes 5"),
        ((1, 3, 2, 9), (4, 3, 3, 3), {}, "output is empty.* spans 3 and the padded height is 2"),
        ((1, 3, 8, 9), (4, 3, 3, 3), {"stride": 0}, "stride must be from 1"),
        ((1, 6, 8, 9), (4, 2, 3, 3), {"groups": 3}, "groups=3 does not divide the 4 output"),
        ((1, 5, 8, 9), (4, 2, 3, 3), {"groups": 2}, "groups=2 does not divide the 5 input"),
        ((1, 3, 8, 9), (4, 3, 3, 3), {"padding": "same"}, "padding must be an integer"),
        ((3, 8, 9), (4, 3, 3, 3), {}, r"must be \[N, C, H, W\]"),
    ],
)
def test_errors_show_the_shapes(kind, x, w, options, message):
    dy = ints(1, 4, 6, 7)
    for call in (
        lambda: ft.ops.conv2d(ints(*x), ints(*w), **options),
        lambda: ft.ops.conv2d_bn1(ints(*x), ints(*w), **options),
        lambda: ft.ops.conv2d_backprop_input(dy, ints(*w), x, **options),
        lambda: ft.ops.conv2d_backprop_filter(dy, ints(*x), w, **options),
    ):
        with pytest.raises(ft.ArgumentError, match=message) as caught:
            call()
        assert str(list(x)) in str(caught.value) and str(list(w)) in str(caught.value)


def test_other_bad_operands():
    x, w = ints(1, 3, 8, 9), ints(4, 3, 3, 3)
    with pytest.raises(ft.ArgumentError, match=r"'dy' has shape \[1, 4, 6, 6\].*\[1, 4, 6, 7\]"):
        ft.ops.conv2d_backprop_input(ints(1, 4, 6, 6), w, x.shape)
    with pytest.raises(ft.ArgumentError, match=r"'bias' has shape \[3\], and must have \[4\]"):
        ft.ops.conv2d(x, w, ints(3))
    with pytest.raises(ft.ArgumentError, match="not float32 in 'x' with int8 in 'w'"):
        ft.ops.conv2d(x, w.astype(np.int8))


@pytest.mark.parametrize("format", ["contiguous_format", "channels_last"])
@pytest.mark.parametrize("number", [9, 11, 23])
def test_workspace_at_batch_32(format, number):
    """The im2col matrices would take 28, 220 and 225 MiB."""
    layer = LAYERS[number]
    printed = run_python(f"""
        import re, torch
        def status(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
        def tensor(shape):
            return torch.ones(shape).contiguous(memory_format=torch.{format})
        x, w = tensor({layer["input"]}), tensor({layer["filter"]})
        options = dict(stride={layer["stride"]}, padding={layer["padding"]})
        dy = ft.ops.conv2d(x, w, **options)
        for op, operands in [
            (ft.ops.conv2d, (x, w)),
            (ft.ops.conv2d_bn1, (x, w)),
            (ft.ops.conv2d_backprop_input, (dy, w, x.shape)),
            (ft.ops.conv2d_backprop_filter, (dy, x, w.shape)),
        ]:
            compiled = op.compile(*operands, **options)
            open("/proc/self/clear_refs", "w").write("5")
            before = status("VmRSS")
            result = compiled(*operands[:2])
            size = (result[0] if isinstance(result, tuple) else result).nbytes
            print(status("VmHWM") - before - size - w.nbytes)
    """)
    assert max(map(int, printed.split())) < 24 << 20


@pytest.mark.parametrize("format", FORMATS)
def test_the_cube_unfolds_on_the_way_to_l0(chip, format):
    x = stored(ints(1, 32, 20, 24, dtype=np.float16), format)
    w = stored(ints(48, 32, 3, 3, dtype=np.float16), format, ft.Format.FRACTAL_Z)
    compiled = ft.ops.conv2d.compile(x, w, ints(48), padding=1, act="relu")
    layout = compiled.ir("layout")
    assert "cube.unfold" in layout
    copies = re.findall(r"a tile of ([\d x]+) passes through GM", compiled.explain())
    assert all(np.prod([int(n) for n in shape.split("x")]) <= 48 * 20 * 24 for shape in copies)
    assert format != "blocked" or largest_temporary(compiled) == 0
    assert "mmad adds the bias" in compiled.explain()
    assert ("right operand bypasses L1" in compiled.explain()) == (format == "blocked")


@pytest.mark.parametrize(
    "geometry",
    [
        Geometry((1, 2, 3, 20_000), (2, 2, 2, 3), padding=(0, 0, 1, 1)),
        Geometry((1, 2, 20_000, 3), (2, 2, 3, 2), padding=(1, 1, 0, 0)),
        Geometry((1, 2100, 6, 7), (2, 2100, 3, 3)),
        Geometry((1, 70, 205, 212), (2, 70, 2, 2), dilation=(200, 199), padding=(1, 0, 0, 1)),
    ],
    ids=["wide", "tall", "deep", "far taps"],
)
def test_any_image_fits_l1(cube, geometry):
    geometry.check(dtype=np.float32, ops=["forward", "filter"])


@pytest.mark.parametrize("split_k", [False, True])
@pytest.mark.parametrize("tiles", [([16, 48], [16, 32], [16, 32]), ([32, 32], [16, 16], [16, 16])])
def test_cube_tile_shapes_are_binding(chip, tiles, split_k):
    geometry = Geometry((2, 50, 7, 9), (40, 50, 2, 3), (1, 2), (1, 1, 1, 1))

    @ft.jit
    def both(x, w):
        ft.set_cube_tile_shapes(*tiles, enable_split_k=split_k)
        y = ft.ops.conv2d(x, w, **geometry.options)
        return y, ft.ops.conv2d_backprop_filter(y, x, w.shape, **geometry.options)

    x, w = ints(*geometry.input), ints(*geometry.filter)
    leaves = [as_double(array).requires_grad_() for array in (x, w)]
    y = geometry.forward(*leaves)
    expected = y.detach(), torch.autograd.grad(y, leaves[1], y)[0]
    for result, wanted in zip(both(x, w), expected, strict=True):
        assert_same(result, wanted.numpy())
    assert f"k = {tiles[1]}" in both.compile(x, w).explain()
