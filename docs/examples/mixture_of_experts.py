"""Each token goes to its two best experts. Tokens are sorted by expert, so each runs once."""

from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (20, 16, 4)


@ft.jit
def kernel(x: Any, router: Any, up: Any, down: Any) -> Any:
    scores, experts = ft.topk(x @ router, 2)
    shares, order = ft.ops.softmax(scores).ravel(), ft.argsort(experts, None)
    starts = (experts.ravel() < ft.arange(up.shape[0] + 1)[:, None]).sum(1)
    tokens = x[order // 2]
    for e in ft.loop(up.shape[0]):
        own = tokens[starts[e] : starts[e + 1]]
        own[...] = ft.silu(own @ up[e]) @ down[e]
    out = ft.zeros_like(x)
    ft.add_at(out, order // 2, tokens * shares[order, None])
    return out


def reference(x: Any, router: Any, up: Any, down: Any) -> Any:
    scores, experts = (x @ router).topk(2)
    shares, out = scores.softmax(-1), torch.zeros_like(x)
    for e in range(len(up)):
        token, slot = torch.where(experts == e)
        result = functional.silu(x[token] @ up[e]) @ down[e]
        out.index_add_(0, token, result * shares[token, slot, None])
    return out


def arguments(tokens: int = 512, width: int = 256, experts: int = 16) -> Any:
    up, down = torch.randn(experts, width, 2 * width), torch.randn(experts, 2 * width, width)
    return torch.randn(tokens, width), torch.randn(width, experts), up / 16, down / 16
