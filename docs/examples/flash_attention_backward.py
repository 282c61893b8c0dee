"""The gradients of attention. The weights are made again from each query's log-sum-exp."""

from typing import Any

import torch

import fractile as ft

SMALL = (2, 150, 16)


@ft.jit
def kernel(dout: Any, q: Any, k: Any, v: Any, out: Any, lse: Any) -> Any:
    dq, dk, dv = ft.zeros_like(q), ft.zeros_like(k), ft.zeros_like(v)
    scale = q.shape[2] ** -0.5
    for h in ft.loop(q.shape[0]):
        delta = (dout[h] * out[h]).sum(1, keepdims=True)
        for j in ft.loop(0, k.shape[1], 128):
            keys = slice(j, j + 128)
            for i in ft.loop(0, q.shape[1], 128):
                rows = slice(i, i + 128)
                weights = ft.exp(q[h, rows] @ k[h, keys].T * scale - lse[h, rows, None])
                dscores = (dout[h, rows] @ v[h, keys].T - delta[rows]) * weights * scale
                dv[h, keys] += weights.T @ dout[h, rows]
                dk[h, keys] += dscores.T @ q[h, rows]
                dq[h, rows] += dscores @ k[h, keys]
    return dq, dk, dv


def reference(*tensors: Any) -> Any:
    backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
    return tuple(each[0] for each in backward(*(x[None] for x in tensors), 0.0, False))


def arguments(heads: int = 8, length: int = 1024, width: int = 64) -> Any:
    dout, q, k, v = torch.randn(4, heads, length, width)
    scores = q @ k.mT * width**-0.5
    return dout, q, k, v, scores.softmax(-1) @ v, scores.logsumexp(-1)
