"""The gradients of a layer norm, in plain NumPy."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (37, 50)


@ft.jit
def kernel(dy: Any, x: Any, mean: Any, rstd: Any, weight: Any) -> Any:
    normal, scaled = (x - mean) * rstd, dy * weight
    along = np.mean(scaled * normal, axis=1, keepdims=True)
    dx = (scaled - np.mean(scaled, axis=1, keepdims=True) - normal * along) * rstd
    return dx, np.sum(dy * normal, axis=0), np.sum(dy, axis=0)


def reference(dy: Any, x: Any, mean: Any, rstd: Any, weight: Any) -> Any:
    backward = torch.ops.aten.native_layer_norm_backward
    return backward(dy, x, weight.shape, mean, rstd, weight, weight, [True] * 3)


def arguments(rows: int = 4096, width: int = 1024) -> Any:
    dy, x = torch.randn(2, rows, width)
    variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
    return dy, x, mean, variance.rsqrt(), torch.randn(width)
