"""Dropout and a residual. The mask is never stored: the seed gives it again."""

from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (100, 70)


@ft.jit
def kernel(x: Any, residual: Any, seed: ft.Scalar = 7) -> Any:
    return residual + ft.where(ft.random.uniform(seed, x.shape) < 0.1, 0, x / 0.9)


def reference(x: Any, residual: Any) -> Any:
    return residual + functional.dropout(x, 0.1)


def compared(result: Any, x: Any, residual: Any) -> Any:
    """The two draw other masks, so each element is right if it is kept or dropped."""
    is_dropped = result == residual
    assert 0.08 < is_dropped.float().mean() < 0.12
    return torch.where(is_dropped, residual + x / 0.9, result)


def arguments(rows: int = 2048, width: int = 1024) -> Any:
    return torch.randn(2, rows, width).unbind()
