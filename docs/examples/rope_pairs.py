"""Rotary position embedding, which pairs neighbours."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (7, 3, 20)


@ft.jit
def kernel(x: Any, cos: Any, sin: Any) -> Any:
    a, b = x[..., 0::2], x[..., 1::2]
    return np.stack([a * cos - b * sin, b * cos + a * sin], axis=-1).reshape(x.shape)


def reference(x: Any, cos: Any, sin: Any) -> Any:
    a, b = x[..., 0::2], x[..., 1::2]
    return torch.stack([a * cos - b * sin, b * cos + a * sin], -1).reshape(x.shape)


def arguments(length: int = 1024, heads: int = 32, width: int = 128) -> Any:
    angles = torch.rand(length, 1, width // 2) * 6
    return torch.randn(length, heads, width), angles.cos(), angles.sin()
