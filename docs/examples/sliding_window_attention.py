"""Each query sees the last 128 keys."""

import math
from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (2, 200, 16)


@ft.jit
def kernel(q: Any, k: Any, v: Any) -> Any:
    out = ft.empty_like(q)
    for h in ft.loop(q.shape[0]):
        for i in ft.loop(0, q.shape[1], 32):
            first = ft.maximum(i - 127, 0)
            keys = slice(first, i + 32)
            scores = q[h, i : i + 32] @ k[h, keys].T * q.shape[2] ** -0.5
            age = ft.arange(scores.shape[0])[:, None] + (i - first) - ft.arange(scores.shape[1])
            weights = ft.ops.softmax(ft.where((age >= 0) & (age < 128), scores, -math.inf))
            out[h, i : i + 32] = weights @ v[h, keys]
    return out


def reference(q: Any, k: Any, v: Any) -> Any:
    mask = torch.ones(q.shape[1], q.shape[1], dtype=torch.bool).tril().triu(-127)
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], mask)[0]


def arguments(heads: int = 8, length: int = 1024, width: int = 64) -> Any:
    return torch.randn(3, heads, length, width).unbind()
