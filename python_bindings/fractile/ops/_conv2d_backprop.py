"""The gradients of a convolution."""

import functools
import math

import fractile as ft
from fractile._language.creation import new_shape
from fractile._language.promotion import join
from fractile._language.sizes import differ
from fractile._language.tile import Tile, show
from fractile._types.dtypes import working_dtype
from fractile._types.errors import OperandError
from fractile.ops._convolution import Convolution, multiply
from fractile.ops._define import Input, op, require_floats, require_shape, static
from fractile.ops._images import filter_like, image_like
from fractile.ops._phases import Phase, phases_of


def _require_gradient(dy: Tile, convolution: Convolution) -> None:
    shape = convolution.output_shape
    if dy.ndim != 4 or any(map(differ, dy.shape, shape)):
        raise OperandError._at(
            f"'dy' has shape {show(dy.shape)}, but the convolution of an input "
            f"{show(convolution.input_shape)} with a filter {show(convolution.filter_shape)} "
            f"gives {show(shape)}"
        )
    require_shape("dy", dy.shape, shape)


def _write_phase(dx: Tile, dy: Tile, w: Tile, groups: int, rows: Phase, columns: Phase) -> None:
    part, taps = dx[:, :, rows.elements, columns.elements], w[:, :, rows.taps, columns.taps]
    shape = (dx.shape[1], w.shape[0] // groups, *taps.shape[2:])
    over_dy = Convolution(dy.shape, shape, (rows.slide, columns.slide), groups)
    if over_dy.is_stencil:
        sums = over_dy.sums(dy, taps[..., ::-1, ::-1])
    else:
        filters = ft.reshape(w, (groups, shape[1], *w.shape[1:]))[..., rows.taps, columns.taps]
        sums = multiply(ft.transpose(filters, 1, 2), over_dy.windows(dy)[..., ::-1, ::-1, :, :])
    part[...] = sums[:, :, : part.shape[2], : part.shape[3]]


def write_input_gradient(dx: Tile, dy: Tile, w: Tile, forward: Convolution) -> None:
    phases, is_covered = phases_of(forward.slides, dx.shape[2:])
    if not is_covered:
        dx[...] = 0
    for rows, columns in phases:
        _write_phase(dx, dy, w, forward.groups, rows, columns)


def _filter_operands(dy: Tile, x: Tile, forward: Convolution) -> tuple[Tile, Tile]:
    """The batch goes beside the pixels, and the sum runs over both."""
    images, channels, height, width = forward.output_shape
    groups, pixels = forward.groups, images * height * width
    gradients = ft.reshape(ft.transpose(dy, 0, 1), (groups, channels // groups, pixels))
    windows = functools.reduce(
        lambda tile, axis: ft.transpose(tile, axis, axis + 1), range(4), forward.windows(x)
    )
    return gradients, ft.reshape(windows, (groups, math.prod(forward.filter_shape[1:]), pixels))


def _write_product(dw: Tile, gradients: Tile, windows: Tile) -> None:
    sums = ft.matmul(gradients, windows, working_dtype(dw.dtype), b_trans=True)
    dw[...] = ft.reshape(sums, dw.shape)


def write_filter_gradient(dw: Tile, dy: Tile, x: Tile, forward: Convolution) -> None:
    _write_product(dw, *_filter_operands(dy, x, forward))


@op(static)
def conv2d_backprop_input(
    dy: Input,
    w: Input,
    input_shape: object,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: int = 1,
) -> Tile:
    """The gradient of ``conv2d``'s input, stored as ``dy`` is. The keywords are ``conv2d``'s."""
    require_floats(dy=dy, w=w)
    shape = new_shape(input_shape)
    forward = Convolution.check(shape, w.shape, stride, padding, dilation, groups)
    _require_gradient(dy, forward)
    write_input_gradient(dx := image_like(dy, shape, join(dy.dtype, w.dtype)), dy, w, forward)
    return dx


@op(static)
def conv2d_backprop_filter(
    dy: Input,
    x: Input,
    filter_shape: object,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: int = 1,
) -> Tile:
    """The gradient of ``conv2d``'s filter, in fp32 or float64. The keywords are ``conv2d``'s.

    It is channels-last if ``x`` is, and FRACTAL_Z if ``x`` is NC1HWC0.
    """
    require_floats(dy=dy, x=x)
    shape = new_shape(filter_shape)
    forward = Convolution.check(x.shape, shape, stride, padding, dilation, groups)
    _require_gradient(dy, forward)
    operands = _filter_operands(dy, x, forward)
    _write_product(dw := filter_like(x, shape, working_dtype(x.dtype, dy.dtype)), *operands)
    return dw
