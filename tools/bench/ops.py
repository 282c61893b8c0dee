"""Attention, softmax and the norms, against PyTorch in fp32. Each side makes its own result."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import fractile as ft
from bench.matmul import Array, operand
from bench.timing import Case, Contest, check, timer


def _attention(heads: int, length: int, width: int, causal: bool) -> Contest:
    q, k, v = operand(3, 1, heads, length, width)
    query, key, value = map(torch.from_numpy, (q, k, v))
    peer = partial(functional.scaled_dot_product_attention, query, key, value, is_causal=causal)
    ours = {
        name: partial(ft.ops.attention, *(x.astype(dtype) for x in (q, k, v)), causal=causal)
        for name, dtype in (("fp32", np.float32), ("fp16", np.float16))
    }
    for name, call in ours.items():
        check(name, call(), peer().numpy(), 1e-3 if name == "fp16" else 1e-5)
    flops = 4 * heads * length * length * width / (2 if causal else 1)
    return Contest(
        {name: timer(call) for name, call in ours.items()}, {"PyTorch": timer(peer)}, flops
    )


def _rows(op: Callable[..., Array], peer: Callable[..., torch.Tensor], vectors: int) -> Contest:
    operands = [operand(4096, 1024), *operand(vectors, 1024)]
    theirs = partial(peer, *map(torch.from_numpy, operands))
    check("the op", op(*operands), theirs().numpy())
    return Contest({"fp32": timer(partial(op, *operands))}, {"PyTorch": timer(theirs)})


def _over_rows(norm: Callable[..., torch.Tensor], x: torch.Tensor, *vectors: Any) -> torch.Tensor:
    return norm(x, x.shape[-1:], *vectors, eps=1e-5)


def cases(threads: int) -> Iterator[Case]:
    for causal in (False, True):
        name = f"attention{' causal' * causal}"
        yield Case(name, partial(_attention, 12, 1024, 64, causal))
    yield Case("softmax", partial(_rows, ft.ops.softmax, partial(torch.softmax, dim=-1), 0))
    layer_norm, rms_norm = (
        partial(_over_rows, f) for f in (functional.layer_norm, functional.rms_norm)
    )
    yield Case("layer_norm", partial(_rows, ft.ops.layer_norm, layer_norm, 2))
    yield Case("rms_norm", partial(_rows, partial(ft.ops.rms_norm, eps=1e-5), rms_norm, 1))
