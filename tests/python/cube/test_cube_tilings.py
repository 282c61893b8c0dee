"""The tiling is binding on the cube: it gives the right result, or a clear error."""

import ast
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fractile as ft
from support.calls import CALLS, outputs
from support.checks import assert_close, assert_same, raises_here, reference
from support.kernels import tiled
from support.operands import guarded, ints, squares

pytestmark = pytest.mark.usefixtures("chip")


def pairs(unit):
    return st.tuples(st.integers(1, 4), st.integers(0, 6)).map(
        lambda p: [p[0] * unit, (p[0] + p[1]) * unit]
    )


@settings(max_examples=40)
@given(
    sizes=st.tuples(st.integers(1, 200), st.integers(0, 300), st.integers(1, 200)),
    dtype=st.sampled_from([np.float16, np.float32]),
    layouts=st.tuples(*[st.sampled_from(["C", "F", "NZ"])] * 2),
    split_k=st.booleans(),
    data=st.data(),
)
def test_generated_tilings(sizes, dtype, layouts, split_k, data):
    m, k, n = sizes
    a, b = ints(m, k, dtype=dtype), ints(k, n, dtype=dtype)
    operands = (
        ft.format_cast(x, ft.Format.NZ) if layout == "NZ" else x.copy(layout)
        for x, layout in zip((a, b), layouts, strict=True)
    )
    tiles = [data.draw(pairs(unit)) for unit in (16, 32 // a.itemsize, 16)]
    with guarded(m, n, dtype=dtype) as out:
        tiled(*operands, out, *tiles, split_k)
    assert_same(out, reference(a, b, dtype))


def explained(a, b, *tiling):
    with guarded(a.shape[0], b.shape[1]) as out:
        tiled(a, b, out, *tiling)
    assert_same(out, reference(*(ft.format_cast(x, ft.Format.ND) for x in (a, b))))
    return tiled.compile(a, b, out, *tiling)


def test_split_k_uses_idle_cores():
    a, b = ints(32, 4096, dtype=np.float16), ints(4096, 32, dtype=np.float16)
    whole, split = (explained(a, b, [32, 32], [64, 128], [32, 32], on) for on in (False, True))
    assert re.search(r"K is split \d+ ways", split.explain()) and "fixpipe add" in split.ir("tiled")
    out = np.empty((32, 32), np.float32)
    assert split.profile(a, b, out).seconds < whole.profile(a, b, out).seconds / 2


def test_fractal_operands_bypass_l1():
    a, b = ints(100, 200, dtype=np.float16), ints(200, 70, dtype=np.float16)
    compiled = explained(ft.format_cast(a, ft.Format.NZ), b, *[[64, 64]] * 3)
    assert "its left operand bypasses L1" in compiled.explain()
    assert "its right operand bypasses" not in compiled.explain()


def test_l1_tiles_whose_sums_overflow_l0c():
    a, b = ints(600, 100, dtype=np.float16), ints(100, 600, dtype=np.float16)
    assert "L0C cannot keep" in explained(a, b, [128, 512], [32, 64], [128, 512]).explain()
    assert "L0C cannot keep" not in explained(a, b, [128, 512], [32, 128], [128, 512]).explain()


def test_a_full_buffer_runs_with_one_slot():
    a, b = ints(300, 400, dtype=np.float16), ints(400, 70, dtype=np.float16)
    assert "L0A has one slot" in explained(a, b, [256, 256], [128, 128], [64, 64]).explain()


def test_an_overflow_names_the_buffer_and_the_line():
    @ft.jit
    def kernel(a, b, out):
        ft.set_cube_tile_shapes([272, 272], [128, 128], [64, 64])
        out[...] = a @ b  # here

    with raises_here(ft.CapacityError, r"L0A needs 69632 bytes.* has 65536.*m = \[256, 256\] fits"):
        kernel.compile(*squares(512))


@pytest.mark.parametrize(
    ("tiling", "buffer"),
    [
        ({"m": [16, 16], "k": [256, 256], "n": [256, 256]}, "L0B"),
        ({"m": [512, 512], "k": [16, 16], "n": [512, 512]}, "L0C"),
        ({"m": [64, 1024], "k": [64, 1024], "n": [64, 1024]}, "L1"),
        (dict.fromkeys("mkn", (2**30, 2**30)), "L0A"),
    ],
)
def test_the_suggested_tiling_fits(tiling, buffer):
    with pytest.raises(ft.CapacityError, match=rf"{buffer} needs \d+ bytes") as caught:
        tiled.compile(*squares(2048), **tiling)
    changes = re.findall(r"([mkn]) = (\[\d+, \d+\])", str(caught.value).splitlines()[-1])
    assert changes
    tiled.compile(*squares(2048), **tiling | {axis: ast.literal_eval(to) for axis, to in changes})


@pytest.mark.parametrize(
    ("tiling", "message"),
    [
        ([[24, 48], [16, 16], [16, 16]], r"m = \[24, 48\] must be multiples of the fractal.* 16"),
        ([[16, 16], [8, 16], [16, 16]], r"k = \[8, 16\] must be multiples"),
        ([[16, 16], [16, 16], [64, 32]], r"n = \[64, 32\] is larger in L0 than in L1"),
    ],
)
def test_senseless_tilings(tiling, message):
    with pytest.raises(ft.CompileError, match=rf"kernels.py:\d+: .*{message}"):
        tiled.compile(*squares(64), *tiling)


def test_ir_does_not_grow_with_the_problem():
    small, large = (tiled.compile(*squares(size)).ir("layout") for size in (2048, 32768))
    assert "cube.mmad" in small and len(large.splitlines()) < 1.2 * len(small.splitlines())


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("conv2d", {"tile_h": 2, "tile_w": 8}),
        ("conv2d", {"tile_h": 9, "tile_w": 23}),
        ("conv2d_bn1", {"tile_w": 5}),
        ("backprop_input", {"tile_h": 3}),
        ("backprop_filter", {"tile_batch": 2, "tile_kh": 1, "tile_kw": 2, "tile_h": 4}),
        ("vectors only", {"vec_shape": (5, 48)}),
        ("softmax", {"vec_shape": [3, 64]}),
    ],
)
def test_image_and_vector_tiles_are_forced_and_searched(chip, name, fields):
    kernel, args, kwargs = CALLS[name]()
    forced = kernel.with_tiling(ft.Tiling(**fields))
    for own, usual in zip(*(outputs(k(*args, **kwargs)) for k in (forced, kernel)), strict=True):
        assert_close(own, usual)
    assert len({k.compile(*args, **kwargs).ir("layout") for k in (forced, kernel)}) == 2
    searched = {key.removeprefix("op0_") for key in next(kernel.tilings(*args, **kwargs))}
    assert searched >= set(fields)
