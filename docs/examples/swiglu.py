"""A transformer's gated feed-forward block, with its norm and residual."""

from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (9, 24)


@ft.jit
def kernel(x: Any, weight: Any, gate: Any, up: Any, down: Any) -> Any:
    normal = ft.ops.rms_norm(x, weight)
    return x + (ft.silu(normal @ gate) * (normal @ up)) @ down


def reference(x: Any, weight: Any, gate: Any, up: Any, down: Any) -> Any:
    normal = functional.rms_norm(x, weight.shape, weight, 1e-6)
    return x + (functional.silu(normal @ gate) * (normal @ up)) @ down


def arguments(tokens: int = 128, width: int = 576) -> Any:
    gate, up = torch.randn(2, width, 3 * width) / 16
    return torch.randn(tokens, width), torch.rand(width), gate, up, torch.randn(3 * width, width)
