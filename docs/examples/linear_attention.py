"""Causal attention without a softmax: a product within each chunk, and a state between them."""

from typing import Any

import torch

import fractile as ft

SMALL = (2, 96, 16)


@ft.jit
def kernel(q: Any, k: Any, v: Any) -> Any:
    out = ft.empty_like(v)
    for h in ft.loop(q.shape[0]):
        state = ft.zeros((k.shape[2], v.shape[2]), v.dtype)
        for i in ft.loop(0, q.shape[1], 32):
            queries, keys, values = (x[h, i : i + 32] for x in (q, k, v))
            out[h, i : i + 32] = queries @ state + ft.tril(queries @ keys.T) @ values
            state += keys.T @ values
    return out


def reference(q: Any, k: Any, v: Any) -> Any:
    q, k, v = (x.unflatten(1, (-1, 32)) for x in (q, k, v))
    own = k.mT @ v
    return (q @ (own.cumsum(1) - own) + (q @ k.mT).tril() @ v).flatten(1, 2)


def arguments(heads: int = 8, length: int = 2048, width: int = 64) -> Any:
    return torch.randn(3, heads, length, width).unbind()
