"""The gradient of a lookup: each token's row is added to its word's."""

from typing import Any

import numpy as np
import torch

import fractile as ft

SMALL = (30, 11, 24)


@ft.jit
def kernel(dy: Any, tokens: Any, table: Any) -> Any:
    gradient = np.zeros_like(table)
    np.add.at(gradient, tokens, dy)
    return gradient


def reference(dy: Any, tokens: Any, table: Any) -> Any:
    return torch.ops.aten.embedding_dense_backward(dy, tokens, len(table), -1, False)


def arguments(tokens: int = 8192, words: int = 4096, width: int = 512) -> Any:
    return torch.randn(tokens, width), torch.randint(words, (tokens,)), torch.zeros(words, width)
