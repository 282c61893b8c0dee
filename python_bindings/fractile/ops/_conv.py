"""Convolutions in one, two or three dimensions, and their transposes."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import fractile as ft
from fractile._jit.operands import Choice
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.index import Size
from fractile._language.promotion import join
from fractile._language.sizes import differ
from fractile._language.tile import Tile, show
from fractile._language.windows import Slide, spread
from fractile._types.dtypes import is_float
from fractile._types.errors import OperandError
from fractile._types.tensors import describe
from fractile.ops._conv2d_backprop import conv2d_backprop_filter, conv2d_backprop_input
from fractile.ops._convolution import Convolution, require_multipliable
from fractile.ops._define import Input, Term, op, require_floats, require_shape
from fractile.ops._epilogue import Precision, activation, keeps_integers
from fractile.ops._images import image_like, rank_of_image
from fractile.ops._phases import phases_of


def bias_policy(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """Every size is static. Unless the result can be an integer, 2 and 2.5 share a compilation."""
    is_real = "x" in ranks and is_float(describe("x", values["x"]).dtype)
    return {"bias": ft.DT_FP64} if is_real and "bias" not in ranks else {}


def with_bias(y: Tile, depth: Size, bias: Any, precision: Precision) -> Tile:
    y = precision.converted_sums(y, depth)
    if isinstance(bias, Tile) and bias.ndim > 0:
        require_shape("bias", bias.shape, y.shape[1:2])
        bias = bias[(slice(None), *[None] * (y.ndim - 2))]
    return y if bias is None else in_dtype(y + precision.converted(bias), precision.working)


def _as_plane(convolution: Convolution) -> Convolution:
    """A line is an image of one row."""
    x, w = (
        (*shape[:2], 1, shape[2]) for shape in (convolution.input_shape, convolution.filter_shape)
    )
    slides = (Slide(1, 1, 1, 0, 0), *convolution.slides)
    return replace(convolution, input_shape=x, filter_shape=w, slides=slides)


def _plane_rule(
    slides: Sequence[Slide], groups: int, args: Any, y: Tile, g: Tile
) -> tuple[Any, Any]:
    (x, w), (_, stride, dilation, _, _) = args, zip(*slides, strict=True)
    padding = [side for slide in slides for side in (slide.before, slide.after)]
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    dy = image_like(x, g.shape, x.dtype if backend().target_kind == "cube" else g.dtype)
    dy[...] = g
    return (
        conv2d_backprop_input(dy, w, x.shape, **geometry),
        conv2d_backprop_filter(dy, x, w.shape, **geometry),
    )


def _sums(convolution: Convolution, x: Tile, w: Tile, is_wide: bool = False) -> Tile:
    if x.ndim == 3:
        return _sums(_as_plane(convolution), x[:, :, None], w[:, :, None], is_wide)[:, :, 0]
    if x.ndim != 4 or not is_float(x.dtype):
        return convolution.sums(x, w, is_wide=is_wide)
    rule = functools.partial(_plane_rule, convolution.slides, convolution.groups)
    sums: Tile = backend().by_rule(lambda: convolution.sums(x, w, is_wide=is_wide), (x, w), rule)
    return sums


def convolve(
    convolution: Convolution, x: Tile, w: Tile, bias: Any, act: object, out_dtype: object
) -> Tile:
    activate = activation(act)
    require_multipliable(x=x, w=w)
    precision = Precision.choose(join(x.dtype, w.dtype), [bias], keeps_integers(act), out_dtype)
    sums = _sums(convolution, x, w, precision.is_wide)
    y = image_like(x, sums.shape, precision.result)
    y[...] = precision.storable(activate(with_bias(sums, convolution.depth, bias, precision)))
    return y


def _rank(x: Tile, w: Tile) -> int:
    if w.ndim != x.ndim:
        raise OperandError._at(
            f"the input {show(x.shape)} and the filter {show(w.shape)} differ in rank"
        )
    return rank_of_image(x)


def _named_padding(name: str, w: Tile, stride: object, dilation: object) -> list[Size]:
    what, rank = f"padding={name!r}", w.ndim - 2
    if name not in ("same", "valid") or (
        name == "same" and max(spread(what, "stride", stride, rank, 1)) > 1
    ):
        raise OperandError._at(f"{what}: the names are 'valid', and 'same' with stride 1")
    steps = spread(what, "dilation", dilation, rank, 1)
    totals = [
        (name == "same") * step * (taps - 1) for step, taps in zip(steps, w.shape[2:], strict=True)
    ]
    return [side for total in totals for side in (total // 2, total - total // 2)]


@op(bias_policy)
def conv(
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
    """``conv2d`` for an ``x`` of ``[N, C]`` and one, two or three more axes.

    ``padding`` may also be "valid" or "same".
    """
    rank = _rank(x, w)
    if isinstance(padding, str):
        padding = _named_padding(padding, w, stride, dilation)
    convolution = Convolution.check(x.shape, w.shape, stride, padding, dilation, groups, rank)
    return convolve(convolution, x, w, bias, act, out_dtype)


def _transposed(x: Tile, w: Tile, groups: Any, **geometry: object) -> Convolution:
    """The convolution whose input is the result."""
    rank, what = (
        _rank(x, w),
        f"transposed convolution of {show(x.shape)} with a filter {show(w.shape)}",
    )
    strides, paddings, extras, steps = (
        spread(what, name, value, rank, least=int(name in ("stride", "dilation")))
        for name, value in geometry.items()
    )
    if differ(x.shape[1], w.shape[0]):
        raise OperandError._at(f"{what}: the filter must be [C, Co / groups, ...]")
    require_shape("w", w.shape[:1], x.shape[1:2])
    sizes = []
    for size, taps, stride, padding, extra, step in zip(
        x.shape[2:], w.shape[2:], strides, paddings, extras, steps, strict=True
    ):
        if extra >= max(stride, step):
            raise OperandError._at(f"{what}: output_padding must be less than stride or dilation")
        sizes.append((size - 1) * stride - 2 * padding + step * (taps - 1) + 1 + extra)
        if isinstance(sizes[-1], int) and sizes[-1] < 1:
            raise OperandError._at(f"{what}: the padding leaves no output")
    sides = [
        side
        for padding, extra in zip(paddings, extras, strict=True)
        for side in (padding, padding - extra)
    ]
    shape = (x.shape[0], w.shape[1] * groups if isinstance(groups, int) else 0, *sizes)
    return Convolution.check(shape, w.shape, strides, sides, steps, groups, rank)


@op(bias_policy)
def conv_transpose(
    x: Input,
    w: Input,
    bias: Term = None,
    *,
    stride: object = 1,
    padding: object = 0,
    output_padding: object = 0,
    dilation: object = 1,
    groups: int = 1,
    act: str | None = None,
) -> Tile:
    """PyTorch's transposed convolution, and then ``act``. ``w`` is ``[C, Co / groups, ...]``."""
    require_floats(x=x, w=w)
    activate = activation(act)
    forward = _transposed(
        x,
        w,
        groups,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
    )
    precision = Precision.choose(join(x.dtype, w.dtype), [bias], False, None)
    y = image_like(x, forward.input_shape, precision.result)

    def finish(sums: Tile) -> Tile:
        return activate(with_bias(sums, 0, bias, precision))

    phases, is_covered = phases_of(forward.slides, y.shape[2:])
    if not is_covered:
        y[...] = finish(ft.zeros((1, y.shape[1], *[1] * (y.ndim - 2)), precision.working))
    by_group = ft.swapaxes(ft.reshape(w, (groups, w.shape[0] // groups, *w.shape[1:])), 1, 2)
    for phase in phases:
        part = y[(..., *(own.elements for own in phase))]
        taps = ft.flip(by_group[(..., *(own.taps for own in phase))], range(3, by_group.ndim))
        filters = ft.reshape(+taps, (y.shape[1], *taps.shape[2:]))
        plain = Convolution(x.shape, filters.shape, [own.slide for own in phase], groups)
        part[...] = finish(_sums(plain, x, filters)[(..., *map(slice, part.shape[2:]))])
    return y
