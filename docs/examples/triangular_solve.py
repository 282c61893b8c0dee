"""Solves ``lower @ x = b`` in float64. Blocks of columns are independent."""

from typing import Any

import torch

import fractile as ft

SMALL = (50, 150)


@ft.jit
def kernel(lower: Any, b: Any) -> Any:
    out = ft.empty_like(b)
    for c in ft.loop(0, b.shape[1], 128):
        x = out[:, c : c + 128]
        for i in ft.loop(0, len(b), 24):
            rows = b[i : i + 24, c : c + 128] - lower[i : i + 24, :i] @ x[:i]
            for j in ft.loop(rows.shape[0]):
                known = lower[i + j, i : i + j] @ rows[:j]
                rows[j] = (rows[j] - known) * (1 / lower[i + j, i + j])
            x[i : i + 24] = rows
    return out


def reference(lower: Any, b: Any) -> Any:
    return torch.linalg.solve_triangular(lower, b, upper=False)


def arguments(size: int = 512, columns: int = 512) -> Any:
    lower = torch.randn(size, size, dtype=torch.float64).tril() + size * torch.eye(size)
    return lower, torch.randn(size, columns, dtype=torch.float64)
