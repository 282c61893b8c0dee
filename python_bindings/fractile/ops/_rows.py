"""Softmax and the norms. The compiler fuses each into one pass over the rows."""

from collections.abc import Mapping
from typing import Any

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.sizes import is_constant, is_one
from fractile._language.tile import Tile
from fractile._types.annotations import Variation
from fractile.ops._define import (
    ANY,
    Input,
    Optional,
    Real,
    leading,
    op,
    require_floats,
    require_shape,
)

# Softmax's rows often grow from call to call. A bound on their length sizes its blocks.
_LENGTHS = (1, 128, 1024, 8192)

# A pivot that is an outlier costs a norm up to sqrt(width) roundings. In a row wider than this, it
# is worth the time to avoid one.
_NARROW = 512

# That of the greatest variance which rounds to 0. It keeps 0 from meeting infinity if eps is 0.
_GREATEST_SCALE = 2.0**75


def _any_shape(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    rank = ranks.get("x", 0)
    return {"x": tuple(_LENGTHS if axis == rank - 1 else ANY for axis in range(rank))}


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    return {"x": leading(ranks.get("x", 0), static=1)}


@op(_any_shape)
def softmax(x: Input, dim: int = -1) -> Tile:
    """``exp(x)`` over its sum along ``dim``, taken in fp32."""
    require_floats(x=x)
    if any(is_constant(size, 0) for size in x.shape):
        return ft.zeros(x.shape, x.dtype)
    wide = in_dtype(x, ft.DT_FP32)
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


def _normalised(centred: Tile, eps: Real, weight: Optional) -> Tile:
    scale = ft.rsqrt(ft.mean(centred * centred, -1, keepdim=True) + eps)
    y: Tile = centred * ft.minimum(scale, _GREATEST_SCALE)
    if weight is not None:
        require_shape("weight", weight.shape, y.shape[-1:])
        y = y * weight
    return y


@op(_axes, revision=2)
def layer_norm(x: Input, weight: Optional = None, bias: Optional = None, eps: Real = 1e-5) -> Tile:
    """``(x - mean) / sqrt(variance + eps) * weight + bias`` along the last axis, in fp32."""
    require_floats(x=x)
    wide = in_dtype(x, ft.DT_FP32)
    y = _normalised(wide - _row_means(wide), eps, weight)
    if bias is not None:
        require_shape("bias", bias.shape, x.shape[-1:])
        y = y + bias
    return in_dtype(y, x.dtype)


@op(_axes, revision=2)
def rms_norm(x: Input, weight: Optional = None, eps: Real = 1e-6) -> Tile:
    """``x / sqrt(mean(x * x) + eps) * weight`` along the last axis, in fp32."""
    require_floats(x=x)
    return in_dtype(_normalised(in_dtype(x, ft.DT_FP32), eps, weight), x.dtype)
