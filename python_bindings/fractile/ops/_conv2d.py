"""The forward convolutions."""

import math
from typing import Any

import fractile as ft
from fractile._language.index import Size
from fractile._language.promotion import join
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import working_dtype
from fractile.ops._conv import bias_policy, convolve, with_bias
from fractile.ops._convolution import Convolution
from fractile.ops._define import Input, Term, op, require_floats
from fractile.ops._epilogue import Precision
from fractile.ops._images import image_like

# The sums that `conv2d_bn1` takes at a time fit in L2, unless that leaves the product so few
# pixels that it would wait for its filter.
_MOST_SUMS = 2**17
_LEAST_PIXELS = 400


@op(bias_policy)
def conv2d(
    x: Input,
    w: Input,
    bias: Term = None,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: int = 1,
    act: str | None = None,
    out_dtype: object = None,
) -> Tile:
    """``act(x convolved with w + bias)``, rounded once and stored as ``x`` is.

    ``x`` is ``[N, C, H, W]`` and ``w`` is ``[Co, C / groups, Kh, Kw]``. ``padding`` is a number,
    ``(h, w)`` or ``(top, bottom, left, right)``. 8-bit integers give exact int32 if the bias is an
    integer and ``act`` is none or ReLU, and otherwise fp32.
    """
    convolution = Convolution.check(x.shape, w.shape, stride, padding, dilation, groups)
    return convolve(convolution, x, w, bias, act, out_dtype)


def _largest_divisor(size: Size, most: int) -> int:
    fits = range(1, min(size, most) + 1) if isinstance(size, int) else ()
    return max((n for n in fits if size % n == 0), default=1)


def _chunk(shape: Shape) -> tuple[int, Size]:
    """The images and rows that are taken at a time. They divide the output evenly."""
    images, channels, height, width = shape
    if not (isinstance(channels, int) and isinstance(height, int) and isinstance(width, int)):
        return 1, height
    rows = max(_MOST_SUMS // max(channels, 1), _LEAST_PIXELS) // width
    return _largest_divisor(images, rows // height), _largest_divisor(height, rows)


@op(bias_policy)
def conv2d_bn1(
    x: Input,
    w: Input,
    bias: Term = None,
    *,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: int = 1,
) -> tuple[Tile, Tile, Tile]:
    """``conv2d``, and each output channel's mean of squares and mean.

    Both are fp32 or float64, and are taken from the sums before those are rounded.
    """
    require_floats(x=x, w=w)
    convolution = Convolution.check(x.shape, w.shape, stride, padding, dilation, groups)
    y = image_like(x, convolution.output_shape, join(x.dtype, w.dtype))
    return y, *write_with_moments(y, convolution, x, w, bias)


def write_with_moments(
    y: Tile, convolution: Convolution, x: Tile, w: Tile, bias: Any = None
) -> tuple[Tile, Tile]:
    batch, channels, height, width = convolution.output_shape
    (images, rows), working = _chunk(y.shape), working_dtype(y.dtype)
    chunks = (batch // images, height // rows if isinstance(height, int) else 1)
    squares, totals = (ft.zeros((*chunks, channels), working) for _ in range(2))
    for i in ft.loop(chunks[0], name="images"):
        for j in ft.loop(chunks[1], name="rows"):
            taken, top = slice(i * images, (i + 1) * images), j * rows if chunks[1] != 1 else 0
            sums = convolution.sums(x[taken], w, top, rows)
            exact = image_like(x, sums.shape, working)
            exact[...] = with_bias(sums, convolution.depth, bias, Precision(working, y.dtype))
            y[taken, :, top : top + rows] = exact
            squares[i, j] = ft.sum(exact * exact, (0, 2, 3))
            totals[i, j] = ft.sum(exact, (0, 2, 3))
    count = ft.full((), math.prod((batch, height, width)), working)
    return ft.sum(squares, (0, 1)) / count, ft.sum(totals, (0, 1)) / count
