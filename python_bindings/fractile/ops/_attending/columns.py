"""One head of attention on the CPU, with many queries."""

import math
from typing import Any

import fractile as ft
from fractile._language.functions import flushing_exp
from fractile._language.tile import Tile
from fractile.ops._attending.heads import Head, block, masked

# A block of scores has this many queries and keys, and fits the fastest cache.
_QUERIES = 64
_KEYS = 72


def attend(head: Head, scale: Any) -> None:
    """Scores are kept as keys by queries.

    Vectors then run along the queries, so that no maximum or sum crosses lanes, and neither the
    keys nor the values need a transpose.
    """
    q, k, v, mask, shift, window, out, lse, _ = head
    for i in ft.loop(0, q.shape[0], _QUERIES, name="queries"):
        rows = slice(i, i + _QUERIES)
        queries = ft.cast(q[rows].T, head.working) * scale
        count = queries.shape[1]
        top = ft.full((1, count), head.lowest, head.working)
        total = ft.zeros((1, count), head.working)
        result = ft.zeros((v.shape[1], count), head.working)

        start, plain_start, plain_end, end = head.span(rows)
        end = end if shift is None else ft.clip(i + count + shift, 0, end)
        for j in ft.loop(ft.maximum(start, head.first_key(i)), end, _KEYS, name="keys"):
            keys = slice(j, ft.minimum(j + _KEYS, end))
            scores = block(k, keys) @ queries
            if mask is not None:
                _mask(scores, mask[rows, keys].T, (j < plain_start) | (keys.stop > plain_end))
            if shift is not None:
                _hide_future(scores, i + shift - j)
            if window is not None:
                _hide_past(scores, i + shift - window + 1 - j)

            new_top = ft.maximum(top, ft.amax(scores, 0, keepdim=True))
            # Subnormal weights would slow the product, and are nothing beside the greatest, 1.
            weights = scores
            weights[...] = flushing_exp(scores - new_top)
            decay = flushing_exp(top - new_top)
            total[...] = total * decay + ft.sum(weights, 0, keepdim=True)
            result[...] = result * decay + block(v, keys).T @ weights
            top[...] = new_top

        out[rows] = (result * ft.where(total == 0, 0, 1 / total)).T
        if lse is not None:
            lse[rows] = (top + ft.log(total))[0]


def _mask(scores: Tile, part: Tile, is_needed: Any) -> None:
    ft.when(is_needed)(lambda: scores.move(masked(scores, part)))


def _hide_future(scores: Tile, last_seen: Any) -> None:
    """The first query of the block sees the keys up to ``last_seen``."""
    late = scores[ft.maximum(last_seen + 1, 0) :]
    first = ft.maximum(last_seen + 1, 0) - last_seen
    ahead = ft.cast(ft.arange(late.shape[0]) + ft.minimum(first, _QUERIES), ft.DT_INT32)
    late[...] = ft.where(
        ahead[:, None] > ft.cast(ft.arange(late.shape[1]), ft.DT_INT32), -math.inf, late
    )


def _hide_past(scores: Tile, first_seen: Any) -> None:
    """The first query of the block sees the keys from ``first_seen`` on."""
    early = scores[: ft.maximum(first_seen + scores.shape[1] - 1, 0)]
    behind = ft.cast(ft.arange(early.shape[0]) - ft.maximum(first_seen, -_QUERIES), ft.DT_INT32)
    early[...] = ft.where(
        behind[:, None] < ft.arange(early.shape[1], dtype=ft.DT_INT32), -math.inf, early
    )
