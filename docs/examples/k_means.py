"""One step of Lloyd's algorithm."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (90, 5, 8)


@ft.jit
def kernel(points: Any, centres: Any) -> Any:
    nearest = ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)
    sums, counts = np.zeros_like(centres), ft.zeros(len(centres))
    np.add.at(sums, nearest, points)
    np.add.at(counts, nearest, 1)
    return sums / np.maximum(counts, 1)[:, None]


def reference(points: Any, centres: Any) -> Any:
    nearest = ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)
    sums = torch.zeros_like(centres).index_add_(0, nearest, points)
    counts = torch.zeros(len(centres)).index_add_(0, nearest, torch.ones(len(points)))
    return sums / counts.clamp(min=1)[:, None]


def arguments(count: int = 32768, clusters: int = 64, width: int = 32) -> Any:
    points = torch.randint(-64, 64, (count, width)).float()
    return points, points[:clusters].clone()
