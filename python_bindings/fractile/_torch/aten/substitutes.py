"""Ops of our own, which take the place of ATen's in a training graph before it is cut in two.

Each also runs in PyTorch, for a graph that we turn out not to take.
"""

import functools
from typing import Any

import torch
from torch import Tensor

import fractile as ft

aten = torch.ops.aten

_uniform = ft.jit(lambda seed, out: out.move(ft.random.uniform(seed, out.shape)))


@torch.library.custom_op("fractile::keep", mutates_args=())
def _keep(seed: Tensor, shape: list[int], rate: float) -> Tensor:
    """Dropout's mask follows from a seed, so the backward graph can make it again."""
    _uniform(seed, draws := torch.empty(shape, device="cpu"))
    return draws >= rate


_keep.register_fake(lambda seed, shape, rate: seed.new_empty(shape, dtype=torch.bool))


@torch.library.custom_op("fractile::max_pool2d_backward", mutates_args=())
def _max_pool_backward(
    g: Tensor,
    x: Tensor,
    y: Tensor,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    """It finds the maxima again, so no positions are saved."""
    geometry = kernel, stride, padding, dilation, ceil_mode
    positions = aten.max_pool2d_with_indices(x, *geometry)[1]
    return torch.empty_like(x).copy_(
        aten.max_pool2d_with_indices_backward(g, x, *geometry, positions)
    )


_max_pool_backward.register_fake(lambda g, x, *_: torch.empty_like(x))


def _dropout(x: Tensor, rate: float, is_training: bool | None) -> Any:
    if is_training is False or not isinstance(rate, float) or not 0 < rate < 1 or not x.is_cpu:
        return NotImplemented
    mask = torch.ops.fractile.keep(torch.randint(2**62, (), device="cpu"), x.shape, rate)
    return x * mask * (1 / (1 - rate)), mask


def _route(g: Tensor, x: Tensor, kernel: Any, stride: Any, *rest: Any) -> Any:
    if not x.is_cpu or not all(isinstance(size, int) for size in x.shape[-2:]):
        return NotImplemented
    geometry = kernel, stride or kernel, *rest[:3]
    y = aten.max_pool2d_with_indices(x, *geometry)[0]
    return torch.ops.fractile.max_pool2d_backward(g, x, y, *geometry)


def _norm_in_fp32(op: Any, x: Tensor, *rest: Any) -> Any:
    """Beside fp32 weights eager's statistics are fp32, which fake tensors do not know."""
    if x.itemsize > 2 or not any(getattr(own, "dtype", None) is torch.float32 for own in rest):
        return NotImplemented
    y, *statistics = op(x.float(), *rest)
    return y.to(x.dtype), *statistics


_NORMS = (
    aten.native_layer_norm.default,
    aten.native_group_norm.default,
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit.no_stats,
)

SUBSTITUTES = {
    **{op: functools.partial(_norm_in_fp32, op) for op in _NORMS},
    aten.native_dropout.default: _dropout,
    aten.max_pool2d_with_indices_backward.default: _route,
}
