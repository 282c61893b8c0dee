"""The recurrence of a state space model whose step depends on its input."""

from typing import Any

import torch

import fractile as ft

SMALL = (2, 5, 24)


@ft.jit
def kernel(x: Any, step: Any, a: Any, b: Any, c: Any) -> Any:
    y = ft.empty_like(x)
    for n in ft.loop(x.shape[0]):
        state = ft.zeros(a.shape, a.dtype)
        for t in ft.loop(x.shape[1]):
            state[...] = ft.exp(step[n, t] * a) * state + step[n, t] * x[n, t] * b[n, t, :, None]
            y[n, t] = (state * c[n, t, :, None]).sum(0)
    return y


def reference(x: Any, step: Any, a: Any, b: Any, c: Any) -> Any:
    state, ys = torch.zeros(len(x), *a.shape), []
    for t in range(x.shape[1]):
        state = (step[:, t, None] * a).exp() * state
        state = state + (step[:, t] * x[:, t])[:, None] * b[:, t, :, None]
        ys.append((state * c[:, t, :, None]).sum(1))
    return torch.stack(ys, 1)


def arguments(batch: int = 8, length: int = 32, width: int = 1024) -> Any:
    x, step = torch.rand(2, batch, length, width)
    return x, step, -torch.rand(16, width), *torch.randn(2, batch, length, 16)
