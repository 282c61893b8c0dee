"""``ft.unfold`` in kernels of one's own."""

import numpy as np
import pytest
from torch.nn import functional

import fractile as ft
from support.checks import assert_same, largest_temporary, raises_here
from support.convolutions import FORMATS, as_double, stored
from support.kernels import run
from support.operands import BF16, ints

GEOMETRY = ((3, 2), (2, 1), (1, 0, 2, -1), (1, 2))


def unfolded(x, kernel_size, stride=1, padding=(0,) * 4, dilation=1):
    top, bottom, left, right = padding
    padded = functional.pad(as_double(x), (left, right, top, bottom))
    return functional.unfold(padded, kernel_size, dilation, 0, stride).numpy()


@pytest.mark.parametrize("dtype", [np.float32, BF16, np.int8, np.int64, bool])
@pytest.mark.parametrize("format", FORMATS)
def test_any_dtype_and_format(target, dtype, format):
    x = ints(2, 3, 7, 40).astype(dtype)
    result = run(lambda x: ft.unfold(x, *GEOMETRY), stored(x, format))
    assert result.dtype == dtype
    assert_same(result, unfolded(x, *GEOMETRY))


USES = {
    "slices": lambda u, w: u[1, 2:15:3, ::-2],
    "element": lambda u, w: u[1, 4, 7] + w,
    "map": lambda u, w: u * 2 + u[::-1] - u[:, ::-1],
    "reduction": lambda u, w: (ft.amax if hasattr(u, "_value") else np.amax)(u, 1),
    "right operand": lambda u, w: w @ u,
    "left operand": lambda u, w: u[0].T @ w.T,
    "both operands": lambda u, w: u[0] @ u[1].T,
    "part of an operand": lambda u, w: w[:, 1:12] @ u[1, 1:12, 3:20],
    "mapped operand": lambda u, w: w @ (u + 1),
    "epilogue": lambda u, w: w @ u + u[:, :5],
}


@pytest.mark.parametrize("use", USES)
def test_it_is_a_tile_like_any_other(target, use):
    x, w = ints(2, 3, 7, 11), ints(5, 18)
    result = run(lambda x, w: USES[use](ft.unfold(x, *GEOMETRY), w), x, w)
    assert_same(result, USES[use](unfolded(x, *GEOMETRY), w))


def test_of_computed_tiles_and_of_itself(target):
    def twice(x):
        return ft.unfold(ft.unfold(x + 1, 2, padding=1), (3, 2), padding=1)

    x = ints(2, 2, 4, 5)
    ones = (1,) * 4
    assert_same(run(twice, x), unfolded(unfolded(x + 1, 2, padding=ones), (3, 2), padding=ones))


def test_it_sees_later_writes(target):
    def kernel(x):
        windows = ft.unfold(x, 2, padding=1)[0]
        before = +windows
        x[...] = 7
        return before, +windows

    x = ints(1, 2, 3, 4)
    expected = [unfolded(each, 2, padding=(1,) * 4)[0] for each in (x, 0 * x + 7)]
    for result, wanted in zip(run(kernel, x), expected, strict=True):
        assert_same(result, wanted)


def test_writing_its_source_from_it(target):
    def shift(x):
        x[...] = ft.reshape(ft.unfold(x, 1, padding=(1, -1, 1, -1)), x.shape)

    x = ints(2, 5, 40)
    expected = np.pad(x, ((0, 0), (1, 0), (1, 0)))[:, :-1, :-1]
    run(shift, x)
    assert_same(x, expected)


def test_loops_over_a_run_time_size(target):
    @ft.jit
    def by_parts(x: ft.Tensor([3, ft.DYNAMIC, ft.DYNAMIC]), w):
        windows = ft.unfold(x, *GEOMETRY)
        out = ft.zeros((5, windows.shape[1]))
        for i in ft.loop(0, out.shape[1], 20):
            out[:, i : i + 20] = w @ windows[:, i : i + 20]
        return out

    w = ints(5, 18)
    for x in (ints(3, 7, 11), ints(3, 2, 2), ints(3, 13, 30)):
        assert_same(by_parts(x, w), w @ unfolded(x, *GEOMETRY))
    with pytest.raises(ft.Error, match=r"output is empty.* height is 2"):
        by_parts(ints(3, 1, 9), w)


def test_a_matmul_stores_no_windows(compiled_target):
    product = ft.jit(lambda x, w: w @ ft.unfold(x, 3, padding=1))
    compiled = product.compile(ft.Tensor([4, 64, 100, 100], ft.DT_FP32), ints(32, 576))
    # The cube first copies the images with their channels in blocks. A CPU may pad one image.
    most = 4 * 64 * 100 * 100 if compiled_target.startswith("cube") else 64 * 102 * 102
    assert largest_temporary(compiled) <= most


def test_errors(kind):
    def write(x):
        ft.unfold(x, 2)[...] = 0  # here

    with raises_here(ft.Error, "an unfold, and cannot be written"):
        run(write, ints(1, 2, 3, 4))
    with pytest.raises(ft.Error, match=r"unfold of \[3, 4\]: the shape must be"):
        run(lambda x: ft.unfold(x, 2), ints(3, 4))
    with pytest.raises(ft.Error, match="dilation must be from 1"):
        run(lambda x: ft.unfold(x, 2, dilation=0), ints(1, 3, 4))


@pytest.mark.parametrize("shape", [(17, 1), (1, 17)])
def test_a_matmul_by_a_broadcast_tap(compiled_target, shape):
    def kernel(a, x):
        tap = ft.unfold(x[None, None], 3, padding=1)[0, 1]
        return a @ +ft.broadcast_to(ft.reshape(tap, shape), (17, 17))

    a, x = ints(1, 17), ints(*shape)
    above = np.concatenate([np.zeros_like(x[:1]), x[:-1]])
    assert_same(run(kernel, a, x), a @ np.broadcast_to(above, (17, 17)))
