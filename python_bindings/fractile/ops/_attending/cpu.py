"""One head of attention on the CPU."""

import math
from typing import Any

import fractile as ft
from fractile._language.functions import flushing_exp
from fractile._language.tile import Tile
from fractile.ops._attending.heads import LOWEST, Head, masked

# A block of scores has this many queries and keys, and fits the fastest cache.
_QUERIES = 64
_KEYS = 72


def attend(head: Head, scale: Any) -> None:
    """Scores are kept as keys by queries.

    Vectors then run along the queries, so that no maximum or
    sum crosses lanes, and neither the keys nor the values need a transpose.
    """
    q, k, v, mask, shift, out = head
    for i in ft.loop(0, q.shape[0], _QUERIES, name="queries"):
        rows = slice(i, i + _QUERIES)
        queries = ft.cast(q[rows].T, ft.DT_FP32) * scale
        count = queries.shape[1]
        top = ft.full((1, count), LOWEST, ft.DT_FP32)
        total = ft.zeros((1, count), ft.DT_FP32)
        result = ft.zeros((v.shape[1], count), ft.DT_FP32)

        end = k.shape[0] if shift is None else ft.clip(i + count + shift, 0, k.shape[0])
        for j in ft.loop(0, end, _KEYS, name="keys"):
            keys = slice(j, ft.minimum(j + _KEYS, end))
            scores = k[keys] @ queries
            if mask is not None:
                scores = masked(scores, mask[rows, keys].T)
            if shift is not None:
                _hide_future(scores, i + shift - j)

            new_top = ft.maximum(top, ft.amax(scores, 0, keepdim=True))
            # Subnormal weights would slow the product, and are nothing beside the greatest, 1.
            weights = scores
            weights[...] = flushing_exp(scores - new_top)
            decay = flushing_exp(top - new_top)
            total[...] = total * decay + ft.sum(weights, 0, keepdim=True)
            result[...] = result * decay + v[keys].T @ weights
            top[...] = new_top

        out[rows] = (result * ft.where(total == 0, 0, 1 / total)).T


def _hide_future(scores: Tile, last_seen: Any) -> None:
    """The first query of the block sees the keys up to ``last_seen``."""
    late = scores[ft.maximum(last_seen + 1, 0) :]
    first = ft.maximum(last_seen + 1, 0) - last_seen
    ahead = ft.cast(ft.arange(late.shape[0]) + ft.minimum(first, _QUERIES), ft.DT_INT32)
    late[...] = ft.where(
        ahead[:, None] > ft.cast(ft.arange(late.shape[1]), ft.DT_INT32), -math.inf, late
    )
