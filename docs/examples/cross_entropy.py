"""The mean loss and its gradient, in one pass over the logits."""

from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (9, 70)


@ft.jit
def kernel(logits: Any, labels: Any) -> Any:
    top = logits.max(1, keepdims=True)
    powers = ft.exp(logits - top)
    total = powers.sum(1, keepdims=True)
    gradient = powers * (1 / (total * len(logits)))
    rows = ft.arange(len(logits))
    gradient[rows, labels] -= 1 / len(logits)
    return ((top + ft.log(total))[:, 0] - logits[rows, labels]).mean(), gradient


def reference(logits: Any, labels: Any) -> Any:
    logs, rows = logits.log_softmax(1), torch.arange(len(logits))
    gradient = logs.exp() / len(logits)
    gradient[rows, labels] -= 1 / len(logits)
    return functional.nll_loss(logs, labels), gradient


def arguments(tokens: int = 256, words: int = 16000) -> Any:
    return torch.randn(tokens, words), torch.randint(words, (tokens,))
