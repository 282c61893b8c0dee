"""Draws a word from the fewest likeliest ones that hold 90% of the probability."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (3, 100)


@ft.jit
def kernel(probabilities: Any, draws: Any) -> Any:
    order = np.argsort(-probabilities, axis=1)
    totals = np.take_along_axis(probabilities, order, 1).cumsum(1)
    last = (totals < 0.9).sum(1, keepdims=True)
    chosen = (totals < draws * np.take_along_axis(totals, last, 1)).sum(1, keepdims=True)
    return np.take_along_axis(order, chosen, 1)


def reference(probabilities: Any, draws: Any) -> Any:
    falling, order = probabilities.sort(dim=1, descending=True, stable=True)
    totals = falling.cumsum(1)
    last = (totals < 0.9).sum(1, keepdim=True)
    return order.gather(1, (totals < draws * totals.gather(1, last)).sum(1, keepdim=True))


def arguments(batch: int = 8, words: int = 32000) -> Any:
    return (torch.randn(batch, words) * 4).softmax(1), torch.rand(batch, 1)
