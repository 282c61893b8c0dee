"""Ops written in other ATen ops, where PyTorch's own way is missing or would be slow here."""

import functools
import itertools
import math
from typing import Any

import torch
from torch import Tensor
from torch._meta_registrations import pooling_output_shape
from torch.nn import functional

from fractile._torch.aten.rules import decomposition, need

aten = torch.ops.aten


@decomposition("native_batch_norm _native_batch_norm_legit.default")
def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, var: Any, training: bool, *rest: float
) -> Any:
    if not training:
        return aten._native_batch_norm_legit_no_training(x, weight, bias, mean, var, *rest)
    if mean is None:
        return aten._native_batch_norm_legit(x, weight, bias, True, *rest)
    *results, new_mean, new_var = _batch_norm_functional(x, weight, bias, mean, var, True, *rest)
    mean.copy_(new_mean)
    var.copy_(new_var)
    return results


@decomposition("_native_batch_norm_legit_functional")
def _batch_norm_functional(
    x: Tensor, weight: Any, bias: Any, mean: Tensor, var: Tensor, training: bool, *rest: float
) -> Any:
    if not training:
        return *_batch_norm(x, weight, bias, mean, var, False, *rest), mean.clone(), var.clone()
    spread, centre = torch.var_mean(
        x.float() if x.itemsize < 4 else x, [0, *range(2, x.ndim)], correction=0
    )
    count, momentum = x.numel() // x.shape[1], rest[0]
    return (
        *aten._native_batch_norm_legit(x, weight, bias, True, *rest),
        (mean * (1 - momentum) + centre * momentum).to(mean.dtype),
        (var * (1 - momentum) + spread * count / (count - 1) * momentum).to(var.dtype),
    )


@decomposition("scatter_reduce.two")
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    need(reduce in ("sum", "mean"), "it reduces by other than a sum or a mean")
    sums = (x if include_self else x.scatter(dim, index, 0)).scatter_add(dim, index, src)
    if reduce == "sum":
        return sums
    need(x.is_floating_point(), "it takes the mean of integers")
    counts = torch.full_like(x, include_self, dtype=torch.int64).scatter_add(
        dim, index, torch.ones_like(index, dtype=torch.int64)
    )
    return sums / counts.clamp(min=1)


@decomposition("_weight_norm_interface")
def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    norm = (v * v).sum([axis for axis in range(v.ndim) if axis != dim], keepdim=True).sqrt()
    return v * (g / norm), norm


@decomposition("linalg_vector_norm")
def _vector_norm(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    own = x.to(dtype or x.dtype)
    sizes = own.to(torch.promote_types(own.dtype, torch.float32)).abs()
    if math.isinf(ord):
        norm = (sizes.amax if ord > 0 else sizes.amin)(() if dim is None else dim, keepdim)
    else:
        norm = (
            (sizes != 0).sum(dim, keepdim)
            if ord == 0
            else (sizes**ord).sum(dim, keepdim) ** (1 / ord)
        )
    return norm.to(own.dtype)


@decomposition("_safe_softmax")
def _safe_softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    weights = x.softmax(dim, dtype)
    return weights.masked_fill(x.amax(dim, keepdim=True) == -math.inf, 0)


@decomposition("_weight_int8pack_mm")
def _int8_linear(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
    return functional.linear(x, codes.to(x.dtype) * scales[:, None])


def _taps(x: Any, rank: int, geometry: Any, ceil_mode: bool, *fillings: float) -> list[Tensor]:
    """What each tap of a pool sees, in an image whose sizes are dynamic. One filling is for the
    padding, and the other for what ``ceil_mode`` adds."""
    spread = [
        (list(own or geometry[0]) if not isinstance(own, int) else [own]) * rank for own in geometry
    ]
    kernel, stride, padding, dilation = (own[:rank] for own in spread)
    counts = list(
        map(
            pooling_output_shape,
            x.shape[-rank:],
            kernel,
            padding,
            stride,
            dilation,
            [ceil_mode] * rank,
        )
    )
    x = functional.pad(x, [side for own in padding[::-1] for side in (own, own)], value=fillings[0])
    if ceil_mode:
        x = functional.pad(
            x, [side for own in stride[::-1] for side in (0, own)], value=fillings[1]
        )

    def span(axis: int, tap: int) -> slice:
        start = tap * dilation[axis]
        return slice(start, start + (counts[axis] - 1) * stride[axis] + 1, stride[axis])

    return [
        x[(..., *map(span, range(rank), taps))] for taps in itertools.product(*map(range, kernel))
    ]


def _max_pool(
    rank: int,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> tuple[Tensor, None]:
    need(x.is_floating_point(), "it has integers and a dynamic size")
    return functools.reduce(
        torch.maximum,
        _taps(x, rank, (kernel, stride, padding, dilation), ceil_mode, -math.inf, -math.inf),
    ), None


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    geometry = rank, (kernel, stride, padding, 1), ceil_mode
    ones = _taps(x.new_ones(x.shape[-rank:]), *geometry, count_include_pad, 0)
    return sum(_taps(x, *geometry, 0, 0)) / (divisor_override or sum(ones))


for _rank in (2, 3):
    decomposition(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    decomposition(f"avg_pool{_rank}d")(functools.partial(_avg_pool, _rank))


@decomposition("adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_avg_pool(x: Tensor, sizes: list[int]) -> Tensor:
    """Axis by axis, as a product with the weights of each window."""
    if all(size == 1 for size in sizes):
        return x.mean(list(range(-len(sizes), 0)), keepdim=True)
    for axis, count in enumerate(sizes, start=x.ndim - len(sizes)):
        length = x.shape[axis]
        if isinstance(length, int) and length % count == 0:
            x = torch.unflatten(x, axis, (count, -1)).mean(axis + 1)
            continue
        at, windows = torch.arange(length)[:, None], torch.arange(count)
        is_inside = ((at + 1) * count > windows * length) & (at * count < (windows + 1) * length)
        spread = x.movedim(axis, -1)[..., None]
        x = (torch.where(is_inside, spread, 0).sum(-2) / is_inside.sum(0)).movedim(-1, axis)
    return x


@decomposition("_native_multi_head_attention")
def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    q, k, v = (
        torch.unflatten(functional.linear(*own), -1, (heads, -1)).transpose(1, 2) for own in parts
    )
    scores = q @ k.mT * (width // heads) ** -0.5
    if mask is not None:
        scores = scores.masked_fill(
            (mask[:, None, None] if mask_type == 1 else mask) != 0, -math.inf
        )
    weights = scores.softmax(-1)
    y = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return y, None if not need_weights else weights.mean(1) if average_attn_weights else weights


@decomposition("_transformer_encoder_layer_fwd")
def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any, **masks: Any) -> Tensor:
    projections, (use_gelu, norm_first, eps) = rest[:4], rest[4:7]
    norms, (first, second) = (rest[7:9], rest[9:11]), (rest[11:13], rest[13:15])
    mask, mask_type = (*rest[15:], masks.get("mask"), masks.get("mask_type"))[:2]

    def attend(y: Tensor) -> Tensor:
        return _multi_head_attention(
            y, y, y, width, heads, *projections, mask, False, False, mask_type
        )[0]  # type: ignore[call-arg]

    def feed(y: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else torch.relu
        return functional.linear(activation(functional.linear(y, *first)), *second)

    for block, (weight, bias) in zip((attend, feed), norms, strict=True):
        norm = functools.partial(
            functional.layer_norm, normalized_shape=[width], weight=weight, bias=bias, eps=eps
        )
        x = x + block(norm(x)) if norm_first else norm(x + block(x))
    return x
