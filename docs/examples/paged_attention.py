"""One step of decoding, for sequences whose keys and values lie in scattered pages."""

from typing import Any

import torch
from torch.nn import functional

import fractile as ft

SMALL = (2, 5, 16)


@ft.jit
def kernel(q: Any, k: Any, v: Any, table: Any, lengths: Any) -> Any:
    return ft.ops.attention(q, k, v, block_table=table, lengths=lengths)


def reference(q: Any, k: Any, v: Any, table: Any, lengths: Any) -> Any:
    k, v = (x[table].transpose(1, 2).flatten(2, 3) for x in (k, v))
    mask = torch.arange(k.shape[2]) < lengths[:, None, None, None]
    return functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)


def arguments(batch: int = 8, pages: int = 64, width: int = 64) -> Any:
    k, v = torch.randn(2, batch * pages, 4, 16, width)
    table = torch.randperm(batch * pages).reshape(batch, pages)
    lengths = torch.randint(8 * pages, 16 * pages, (batch,))
    return torch.randn(batch, 16, 1, width), k, v, table, lengths
