"""Which forms of an op its lowering takes. A region ends before any other."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx

aten = torch.ops.aten

_FP32 = torch.finfo(torch.float32)


def _is_ordinary(factor: float) -> bool:
    """At 0 and at infinity, where eager gives NaN depends on which of its kernels runs."""
    return _FP32.tiny <= abs(factor) <= _FP32.max


def _is_positive(number: float) -> bool:
    return number > 0 and _is_ordinary(number)


def _addmm(*_: Any, beta: float = 1, alpha: float = 1) -> bool:
    return _is_ordinary(alpha) and (beta == 0 or _is_ordinary(beta))


def _convolution(x: torch.Tensor, *rest: Any) -> bool:
    is_transposed = rest[5]
    return x.ndim in (3, 4) and not is_transposed


def _attention(*_: Any, attn_mask: Any = None, scale: float | None = None) -> bool:
    return scale is None or _is_positive(scale)


def _power(x: torch.Tensor, exponent: float) -> bool:
    # PyTorch is faster at the exponents that need `pow`. In fp16 it uses that for the roots too,
    # and so differs from `sqrt` at -0 and -inf.
    return exponent in (2, 3, -1) or (exponent in (0.5, -0.5) and x.dtype is not torch.float16)


_FORMS: dict[Any, Callable[..., bool]] = {
    aten.addmm.default: _addmm,
    aten.baddbmm.default: _addmm,
    aten.convolution.default: _convolution,
    aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
    aten.native_layer_norm.default: lambda *args: len(args[1]) == 1 and _is_positive(args[-1]),
    aten._native_batch_norm_legit_no_training.default: lambda *args: _is_positive(args[-1]),
    aten.pow.Tensor_Scalar: _power,
    aten.mean.dim: lambda *_, dtype=None: dtype is None,
    aten.sum.dim_IntList: lambda *_, dtype=None: dtype is None,
}


def accepts(node: fx.Node) -> bool:
    args, kwargs = fx.map_arg((node.args, node.kwargs), lambda operand: operand.meta["val"])
    return node.target not in _FORMS or _FORMS[node.target](*args, **kwargs)


def takes_any_number(node: fx.Node, number: fx.Node) -> bool:
    """Whether a number may be left to run time. Eager refuses some values everywhere else."""
    is_plain = node.target in (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)
    return is_plain and node.kwargs.get("alpha") is not number
