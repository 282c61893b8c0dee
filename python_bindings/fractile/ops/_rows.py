"""Softmax and the norms. The compiler fuses each into one pass over the rows."""

import math
from collections.abc import Mapping
from typing import Any

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.sizes import is_constant, is_one
from fractile._language.tile import Tile, show
from fractile._types.annotations import Variation
from fractile._types.dtypes import working_dtype
from fractile._types.errors import OperandError
from fractile.ops._define import (
    ANY,
    Input,
    Optional,
    Real,
    leading,
    op,
    require_floats,
    require_shape,
    static,
)
from fractile.ops._images import image_like, is_channels_last

# Softmax's rows often grow from call to call. A bound on their length sizes its blocks.
_LENGTHS = (1, 128, 1024, 8192)

# A pivot that is an outlier costs a norm up to sqrt(width) roundings. In a row wider than this, it
# is worth the time to avoid one.
_NARROW = 512

# That of the greatest variance which rounds to 0. It keeps 0 from meeting infinity if eps is 0.
_GREATEST_SCALES = {ft.DT_FP32: 2.0**75, ft.DT_FP64: 2.0**538}


def _any_shape(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    rank = ranks.get("x", 0)
    return {"x": tuple(_LENGTHS if axis == rank - 1 else ANY for axis in range(rank))}


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    return {"x": leading(ranks.get("x", 0), static=1)}


def _widened(x: Tile) -> Tile:
    return in_dtype(x, working_dtype(x.dtype))


@op(_any_shape)
def log_softmax(x: Input, dim: int = -1) -> Tile:
    """The logarithm of ``softmax``, which does not underflow."""
    require_floats(x=x)
    if any(is_constant(size, 0) for size in x.shape):
        return ft.zeros(x.shape, x.dtype)
    top = ft.amax(_widened(x), dim, keepdim=True)
    total = ft.log(ft.sum(ft.exp(_widened(x) - top), dim, keepdim=True))
    return in_dtype(_widened(x) - top - total, x.dtype)


@op(_any_shape)
def softmax(x: Input, dim: int = -1) -> Tile:
    """``exp(x)`` over its sum along ``dim``, taken in fp32 or better."""
    require_floats(x=x)
    if any(is_constant(size, 0) for size in x.shape):
        return ft.zeros(x.shape, x.dtype)
    wide = _widened(x)
    powers = ft.exp(wide - ft.amax(wide, dim, keepdim=True))
    return in_dtype(powers * (1 / ft.sum(powers, dim, keepdim=True)), x.dtype)


def _pivot(x: Tile) -> Tile:
    """A number for each row that is like its elements, and equals them if they are all equal."""
    if x.ndim == 0:
        return x
    # An axis of run-time size may be empty.
    first, last = (
        end if is_one(end.shape[-1]) else ft.sum(end, -1, keepdim=True)
        for end in (x[..., :1], x[..., -1:])
    )
    if isinstance(x.shape[-1], int) and x.shape[-1] <= _NARROW:
        return first
    median: Tile = ft.clip(0.0, ft.minimum(first, last), ft.maximum(first, last))
    return median


def _row_means(x: Tile) -> Tile:
    """Exact for a constant row, whose plain sum would round or overflow."""
    pivot = _pivot(x)
    means: Tile = pivot + ft.mean(x - pivot, -1, keepdim=True)
    return means


def _scale(variance: Tile, eps: Real) -> Any:
    return ft.minimum(ft.rsqrt(variance + eps), _GREATEST_SCALES[variance.dtype])


def _normalised(centred: Tile, eps: Real, weight: Optional) -> Tile:
    y: Tile = centred * _scale(ft.mean(centred * centred, -1, keepdim=True), eps)
    if weight is not None:
        require_shape("weight", weight.shape, y.shape[-1:])
        y = y * weight
    return y


@op(_axes, revision=2)
def layer_norm(x: Input, weight: Optional = None, bias: Optional = None, eps: Real = 1e-5) -> Tile:
    """``(x - mean) / sqrt(variance + eps) * weight + bias`` along the last axis."""
    require_floats(x=x)
    wide = _widened(x)
    y = _normalised(wide - _row_means(wide), eps, weight)
    if bias is not None:
        require_shape("bias", bias.shape, x.shape[-1:])
        y = y + bias
    return in_dtype(y, x.dtype)


@op(_axes, revision=2)
def rms_norm(x: Input, weight: Optional = None, eps: Real = 1e-6) -> Tile:
    """``x / sqrt(mean(x * x) + eps) * weight`` along the last axis, in fp32 or better."""
    require_floats(x=x)
    return in_dtype(_normalised(_widened(x), eps, weight), x.dtype)


def _normalise_groups(x: Tile, y: Tile, groups: int, terms: list[Tile | None], eps: Real) -> None:
    """``x`` is ``[C, ...]``. Each channel is summed first, which suits any order of the axes."""
    wide, plane = _widened(x), tuple(range(1, x.ndim))
    by_channel, shape = (slice(None), *[None] * len(plane)), (groups, x.shape[0] // groups)

    def spread(each: Tile) -> Any:
        return (+ft.reshape(ft.broadcast_to(each, shape), x.shape[:1]))[by_channel]

    def mean(values: Tile) -> Tile:
        return ft.mean(ft.reshape(ft.mean(values, plane), shape), 1, keepdim=True)

    pivot = _pivot(ft.reshape(wide[(slice(None), *[0] * len(plane))], shape))
    means = spread(pivot + mean(wide - spread(pivot)))
    scale = spread(_scale(mean((wide - means) * (wide - means)), eps))
    weight, bias = terms
    normalised = (wide - means) * (scale if weight is None else scale * weight[by_channel])
    y[...] = normalised if bias is None else normalised + bias[by_channel]


@op(static)
def group_norm(
    x: Input, groups: int, weight: Optional = None, bias: Optional = None, eps: Real = 1e-5
) -> Tile:
    """``layer_norm`` over each group of the channels of ``[N, C, ...]``, with a weight and a bias
    for each channel."""
    require_floats(x=x)
    channels = x.shape[1] if x.ndim > 1 else None
    if (
        not isinstance(channels, int)
        or not isinstance(groups, int)
        or groups < 1
        or channels % groups
    ):
        raise OperandError._at(
            f"'x' has shape {show(x.shape)}, and must be [N, C, ...] with a compile-time C that "
            f"groups={groups!r} divides"
        )
    for name, term in (("weight", weight), ("bias", bias)):
        require_shape(name, (channels,) if term is None else term.shape, (channels,))
    y = image_like(x, x.shape, x.dtype)
    if any(is_constant(size, 0) for size in x.shape):
        return y
    together = groups if x.ndim == 2 or is_channels_last(x) else 1
    step = channels // groups * together
    for n in ft.loop(x.shape[0], name="images"):
        for c in ft.loop(groups // together, name="groups"):
            own = slice(c * step, c * step + step)
            terms = [None if term is None else term[own] for term in (weight, bias)]
            _normalise_groups(x[n, own], y[n, own], together, terms, eps)
    return y


@softmax.defvjp
def _softmax_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, None]:
    y, g = _widened(y), _widened(g)
    return y * (g - ft.sum(g * y, args[1], keepdim=True)), None


@log_softmax.defvjp
def _log_softmax_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, None]:
    return _widened(g) - ft.exp(_widened(y)) * ft.sum(_widened(g), args[1], keepdim=True), None


def _through_norm(centred: Tile, eps: Real, g: Tile, is_centred: bool) -> tuple[Any, Any, Any]:
    """The normalised rows, and from their gradient those of the rows and of ``eps``."""
    scale = _scale(ft.mean(centred * centred, -1, keepdim=True), eps)
    normal = centred * scale
    along = ft.mean(g * normal, -1, keepdim=True)
    level = g - ft.mean(g, -1, keepdim=True) if is_centred else g
    return normal, (level - normal * along) * scale, along * scale * scale * g.shape[-1] / -2


@layer_norm.defvjp
def _layer_norm_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, ...]:
    (x, weight, _, eps), g = args, _widened(g)
    centred = _widened(x) - _row_means(_widened(x))
    normal, dx, deps = _through_norm(centred, eps, g if weight is None else g * weight, True)
    return dx, g * normal, g, deps


@rms_norm.defvjp
def _rms_norm_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, ...]:
    (x, weight, eps), g = args, _widened(g)
    normal, dx, deps = _through_norm(_widened(x), eps, g if weight is None else g * weight, False)
    return dx, g * normal, deps


@group_norm.defvjp
def _group_norm_rule(args: Any, y: Tile, g: Tile) -> tuple[Any, ...]:
    x, groups, weight, _, eps = args
    planes = (*x.shape[:2], math.prod(x.shape[2:]))
    rows = (x.shape[0], groups, x.shape[1] // groups * planes[2])
    g, wide = ft.reshape(_widened(g), planes), ft.reshape(_widened(x), rows)
    scaled = ft.reshape(g if weight is None else g * weight[:, None], rows)
    normal, dx, deps = _through_norm(wide - _row_means(wide), eps, scaled, True)
    dweight = ft.sum(g * ft.reshape(normal, planes), 2)
    return ft.reshape(dx, x.shape), None, dweight, ft.sum(g, 2), deps
