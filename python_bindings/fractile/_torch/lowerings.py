"""What each ATen op is in the language.

A lowering takes the op's arguments, with tiles for tensors. They reach it in fp32, except for masks
and in a product, and its result is rounded only if it leaves the kernel.
"""

import enum
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.tile import Tile
from fractile.ops._convolution import Convolution

aten = torch.ops.aten


class Role(enum.Enum):
    # These two start a kernel. A product, or a pool, reads its operands in their own dtype.
    PRODUCT = enum.auto()
    NORM = enum.auto()
    # These join the kernel that computes an operand.
    ARITHMETIC = enum.auto()
    COPY = enum.auto()
    VIEW = enum.auto()


class Lowering(NamedTuple):
    role: Role
    function: Callable[..., Tile]


def wide(x: Any) -> Any:
    return in_dtype(x, ft.DT_FP32) if isinstance(x, Tile) else x


def _scaled(x: Any, factor: Any) -> Any:
    return x if isinstance(factor, int | float) and factor == 1 else x * factor


def _add(a: Any, b: Any, alpha: Any = 1) -> Any:
    return a + _scaled(b, alpha)


def _subtract(a: Any, b: Any, alpha: Any = 1) -> Any:
    return a - _scaled(b, alpha)


def _max_pool(x: Tile, kernel_size: object, stride: object = (), *rest: object) -> Any:
    """PyTorch's own finds the indices too, and would take a fifth of a ResNet's time."""
    pooled = ft.ops.max_pool(x[None] if x.ndim == 3 else x, kernel_size, stride or None, *rest)
    return pooled[0] if x.ndim == 3 else pooled


def _matmul(a: Tile, b: Tile) -> Tile:
    return ft.matmul(a, b, ft.DT_FP32)


def _addmm(c: Tile, a: Tile, b: Tile, beta: float = 1, alpha: float = 1) -> Any:
    product = _scaled(_matmul(a, b), alpha)
    return product if beta == 0 else product + _scaled(wide(c), beta)


def _per_channel(x: Tile, rank: int) -> Any:
    return wide(x)[(slice(None), *[None] * (rank - 2))]


def _convolution(x: Tile, w: Tile, bias: Tile | None, *geometry: Any) -> Any:
    *steps, _, _, groups = geometry
    if x.ndim == 3:
        steps = [(neutral, *own) for neutral, own in zip((1, 0, 1), steps, strict=True)]
        return _convolution(x[:, :, None], w[:, :, None], bias, *steps, False, 0, groups)[:, :, 0]
    stride, padding, dilation = ((own[0], own[-1]) for own in steps)
    sums = Convolution.check(x.shape, w.shape, stride, padding, dilation, groups).sums(x, w)
    return sums if bias is None else sums + _per_channel(bias, 4)


def _attention(
    q: Tile,
    k: Tile,
    v: Tile,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Tile | None = None,
    scale: float | None = None,
) -> Any:
    return ft.ops.attention(q, k, v, mask=attn_mask, causal=is_causal, scale=scale)


def _layer_norm(x: Tile, shape: tuple[int, ...], weight: Any, bias: Any, eps: float) -> Any:
    return ft.ops.layer_norm(x, weight, bias, eps)


def _batch_norm(
    x: Tile, weight: Any, bias: Any, mean: Tile, var: Tile, _: float, eps: float
) -> Any:
    factor = (1 if weight is None else weight) / ft.sqrt(var + eps)
    y = (x - _per_channel(mean, x.ndim)) * _per_channel(factor, x.ndim)
    return y if bias is None else y + _per_channel(bias, x.ndim)


def _power(x: Any, exponent: float) -> Any:
    if exponent > 1:
        return math.prod([x] * int(exponent - 1), start=x)
    return ft.sqrt(x) if exponent == 0.5 else ft.rsqrt(x) if exponent == -0.5 else 1 / x


def _clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else ft.maximum(x, min)
    return x if max is None else ft.minimum(x, max)


def _reduction(reduce: Callable[..., Tile]) -> Callable[..., Tile]:
    def lower(x: Tile, dim: Any = None, keepdim: bool = False) -> Tile:
        return reduce(x, dim or None, keepdim)

    return lower


def _to_copy(x: Tile, dtype: object = None, **placement: object) -> Tile:
    return x if dtype is None else ft.cast(x, dtype)


def _hard_sigmoid(x: Any) -> Any:
    return ft.clip(x + 3, 0, 6) / 6


_SAME_NAMES = (
    *("abs", "erf", "exp", "log", "maximum", "minimum"),
    *("relu", "rsqrt", "sigmoid", "silu", "sqrt", "tanh"),
)

_BY_ROLE: dict[Role, dict[Any, Any]] = {
    Role.PRODUCT: {
        aten.mm.default: _matmul,
        aten.bmm.default: _matmul,
        aten.addmm.default: _addmm,
        aten.baddbmm.default: _addmm,
        aten.convolution.default: _convolution,
        aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
        aten.max_pool2d_with_indices.default: _max_pool,
    },
    Role.NORM: {
        aten.native_layer_norm.default: _layer_norm,
        aten._softmax.default: lambda x, dim, _: ft.ops.softmax(x, dim),
    },
    Role.ARITHMETIC: {
        aten.add.Tensor: _add,
        aten.add.Scalar: _add,
        aten.sub.Tensor: _subtract,
        aten.sub.Scalar: _subtract,
        aten.rsub.Scalar: lambda a, b, alpha=1: _subtract(b, a, alpha),
        aten.mul.Tensor: operator.mul,
        aten.mul.Scalar: operator.mul,
        aten.div.Tensor: operator.truediv,
        aten.div.Scalar: operator.truediv,
        aten.neg.default: operator.neg,
        aten.reciprocal.default: lambda x: 1 / x,
        aten.pow.Tensor_Scalar: _power,
        **{getattr(aten, name).default: getattr(ft, name) for name in _SAME_NAMES},
        aten.gelu.default: lambda x, approximate="none": ft.gelu(x, approximate == "tanh"),
        aten.leaky_relu.default: lambda x, slope=0.01: ft.where(x > 0, x, x * slope),
        aten.hardtanh.default: lambda x, low=-1, high=1: _clamp(x, low, high),
        aten.hardsigmoid.default: _hard_sigmoid,
        aten.hardswish.default: lambda x: x * _hard_sigmoid(x),
        aten.clamp.default: _clamp,
        aten.clamp_min.default: _clamp,
        aten.where.self: ft.where,
        aten.masked_fill.Scalar: lambda x, mask, value: ft.where(mask, value, x),
        aten._native_batch_norm_legit_no_training.default: _batch_norm,
        aten.mean.dim: _reduction(ft.mean),
        aten.sum.dim_IntList: _reduction(ft.sum),
    },
    Role.COPY: {
        aten._to_copy.default: _to_copy,
        aten.clone.default: lambda x, memory_format=None: x,
        # The first result of an op that has several.
        operator.getitem: lambda x, _: x,
    },
    Role.VIEW: {aten.view.default: ft.reshape, aten._unsafe_view.default: ft.reshape},
}

# Their code depends so much on their sizes that they are compiled for each.
STATIC_OPS = (aten.convolution.default, aten.max_pool2d_with_indices.default)

LOWERINGS = {
    op: Lowering(role, function) for role, ops in _BY_ROLE.items() for op, function in ops.items()
}
