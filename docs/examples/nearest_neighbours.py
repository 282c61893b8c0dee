"""The squared distances from each query to its eight nearest points, and which those are."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (5, 300, 8)


@ft.jit
def kernel(queries: Any, points: Any) -> Any:
    squares = (queries**2).sum(1)[:, None] + (points**2).sum(1)
    return ft.topk(squares - 2 * np.einsum("qd,pd->qp", queries, points), 8, largest=False)


def reference(queries: Any, points: Any) -> Any:
    squares = (queries**2).sum(1)[:, None] + (points**2).sum(1)
    return tuple((squares - 2 * queries @ points.T).topk(8, largest=False))


def compared(result: Any, queries: Any, points: Any) -> Any:
    """PyTorch may take any of two points that are equally near."""
    distances, which = result
    return distances, ((queries[:, None] - points[which]) ** 2).sum(2)


def arguments(queries: int = 512, points: int = 8192, width: int = 32) -> Any:
    return torch.randn(queries, width), torch.randn(points, width)
