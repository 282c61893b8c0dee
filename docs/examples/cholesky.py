"""The upper Cholesky factor in float64, by blocks of rows."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (70,)


@ft.jit
def kernel(a: Any) -> Any:
    u = np.zeros_like(a)
    for i in ft.loop(0, len(a), 48):
        rows = a[i : i + 48, i:] - u[:i, i : i + 48].T @ u[:i, i:]
        for j in ft.loop(rows.shape[0]):
            row = rows[j, j:] - rows[:j, j] @ rows[:j, j:]
            rows[j, j:] = row * (1 / np.sqrt(row[0]))
        u[i : i + 48, i:] = np.triu(rows)
    return u


def reference(a: Any) -> Any:
    return torch.linalg.cholesky(a, upper=True)


def arguments(size: int = 768) -> Any:
    x = torch.randn(size, size, dtype=torch.float64)
    return (x @ x.T + size * torch.eye(size),)
