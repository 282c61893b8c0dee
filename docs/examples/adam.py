"""One step of the Adam optimiser."""

from typing import Any

import torch

import fractile as ft

SMALL = (77,)


@ft.jit
def kernel(weight: Any, gradient: Any, mean: Any, square: Any) -> Any:
    mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
    return weight - 1e-3 * mean / (square**0.5 + 1e-8), mean, square


# The same lines are PyTorch.
reference = kernel.__wrapped__


def arguments(count: int = 2**20) -> Any:
    return torch.rand(4, count).unbind()
