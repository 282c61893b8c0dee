"""Softmax and the norms. The compiler fuses each into one pass over the rows."""

from collections.abc import Mapping
from typing import Any

import fractile as ft
from fractile._annotations import Variation
from fractile._language.elementwise import in_dtype
from fractile._language.sizes import is_constant
from fractile._language.tile import Tile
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


def _normalised(centred: Tile, eps: Real, weight: Optional) -> Tile:
    y: Tile = centred * ft.rsqrt(ft.mean(centred * centred, -1, keepdim=True) + eps)
    if weight is not None:
        require_shape("weight", weight.shape, y.shape[-1:])
        y = y * weight
    return y


@op(_axes)
def layer_norm(x: Input, weight: Optional = None, bias: Optional = None, eps: Real = 1e-5) -> Tile:
    """``(x - mean) / sqrt(variance + eps) * weight + bias`` along the last axis, in fp32."""
    require_floats(x=x)
    wide = in_dtype(x, ft.DT_FP32)
    y = _normalised(wide - ft.mean(wide, -1, keepdim=True), eps, weight)
    if bias is not None:
        require_shape("bias", bias.shape, x.shape[-1:])
        y = y + bias
    return in_dtype(y, x.dtype)


@op(_axes)
def rms_norm(x: Input, weight: Optional = None, eps: Real = 1e-6) -> Tile:
    """``x / sqrt(mean(x * x) + eps) * weight`` along the last axis, in fp32."""
    require_floats(x=x)
    return in_dtype(_normalised(in_dtype(x, ft.DT_FP32), eps, weight), x.dtype)
