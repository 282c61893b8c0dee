"""Rotary position embedding, which pairs the two halves of a head."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (7, 3, 20)


@ft.jit
def kernel(x: Any, cos: Any, sin: Any) -> Any:
    a, b = np.split(x, 2, axis=-1)
    return np.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)


def reference(x: Any, cos: Any, sin: Any) -> Any:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def arguments(length: int = 1024, heads: int = 32, width: int = 128) -> Any:
    angles = torch.rand(length, 1, width // 2) * 6
    return torch.randn(length, heads, width), angles.cos(), angles.sin()
