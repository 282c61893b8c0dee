"""Causal attention, a block of queries at a time, with a running maximum and sum."""

import math
from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (2, 100, 16)


@ft.jit
def kernel(q: Any, k: Any, v: Any) -> Any:
    out = ft.empty_like(q)
    for h in ft.loop(q.shape[0]):
        for i in ft.loop(0, q.shape[1], 64):
            queries = q[h, i : i + 64] * q.shape[2] ** -0.5
            rows = i + ft.arange(queries.shape[0])[:, None]
            top = ft.full(rows.shape, -math.inf, queries.dtype)
            total, result = ft.zeros_like(top), ft.zeros(queries.shape, queries.dtype)
            for j in ft.loop(0, i + queries.shape[0], 64):
                scores = queries @ k[h, j : j + 64].T
                scores = ft.where(j + ft.arange(scores.shape[1]) <= rows, scores, -math.inf)
                new_top = ft.maximum(top, scores.max(1, keepdims=True))
                weights, decay = ft.exp(scores - new_top), ft.exp(top - new_top)
                total[...] = total * decay + weights.sum(1, keepdims=True)
                result[...] = result * decay + weights @ v[h, j : j + 64]
                top[...] = new_top
            out[h, i : i + 64] = result / total
    return out


def reference(q: Any, k: Any, v: Any) -> Any:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def arguments(heads: int = 8, length: int = 1024, width: int = 64) -> Any:
    return torch.randn(3, heads, length, width).unbind()
