"""One head of attention on the CPU, with many queries."""

import math
from collections.abc import Callable
from typing import Any

import fractile as ft
from fractile._language.functions import flushing_exp
from fractile._language.tile import Tile
from fractile.ops._attending.heads import Head, block, masked

# A block of scores has this many queries and keys, and fits the fastest cache.
QUERIES = 64
KEYS = 72


def for_each_block(
    head: Head, first: Any, queries: Tile, step: int, visit: Callable[[slice, Tile], None]
) -> None:
    """Gives ``visit`` each run of keys that these queries may see, and its masked scores.

    Scores are kept as keys by queries. Vectors then run along the queries, so that no maximum or
    sum crosses lanes, and neither the keys nor the values need a transpose.
    """
    count, mask, shift = queries.shape[1], head.mask, head.shift
    rows = slice(first, first + QUERIES)
    start, plain_start, plain_end, end = head.span(rows)
    end = end if shift is None else ft.clip(first + count + shift, 0, end)
    for j in ft.loop(ft.maximum(start, head.first_key(first)), end, step, name="keys"):
        keys = slice(j, ft.minimum(j + step, end))
        scores = block(head.k, keys) @ queries
        if mask is not None:
            _mask(scores, mask[rows, keys].T, (j < plain_start) | (keys.stop > plain_end))
        if shift is not None:
            _hide_future(scores, first + shift - j)
        if head.window is not None:
            _hide_past(scores, first + shift - head.window + 1 - j)
        visit(keys, scores)


def _attend_from(head: Head, first: Any, scale: Any) -> None:
    rows = slice(first, first + QUERIES)
    queries = ft.cast(head.q[rows].T, head.working) * scale
    count = queries.shape[1]
    top = ft.full((1, count), head.lowest, head.working)
    total = ft.zeros((1, count), head.working)
    result = ft.zeros((head.v.shape[1], count), head.working)

    def take(keys: slice, scores: Tile) -> None:
        new_top = ft.maximum(top, ft.amax(scores, 0, keepdim=True))
        # Subnormal weights would slow the product, and are nothing beside the greatest, 1.
        weights = scores
        weights[...] = flushing_exp(scores - new_top)
        decay = flushing_exp(top - new_top)
        total[...] = total * decay + ft.sum(weights, 0, keepdim=True)
        result[...] = result * decay + block(head.v, keys).T @ weights
        top[...] = new_top

    for_each_block(head, first, queries, KEYS, take)
    head.out[rows] = (result * ft.where(total == 0, 0, 1 / total)).T
    if head.lse is not None:
        head.lse[rows] = (top + ft.log(total))[0]


def attend(head: Head, scale: Any) -> None:
    for i in ft.loop(0, head.q.shape[0], QUERIES, name="queries"):
        _attend_from(head, i, scale)


def _mask(scores: Tile, part: Tile, is_needed: Any) -> None:
    ft.when(is_needed)(lambda: scores.move(masked(scores, part)))


def _hide_future(scores: Tile, last_seen: Any) -> None:
    """The first query of the block sees the keys up to ``last_seen``."""
    late = scores[ft.maximum(last_seen + 1, 0) :]
    first = ft.maximum(last_seen + 1, 0) - last_seen
    ahead = ft.cast(ft.arange(late.shape[0]) + ft.minimum(first, QUERIES), ft.DT_INT32)
    late[...] = ft.where(
        ahead[:, None] > ft.cast(ft.arange(late.shape[1]), ft.DT_INT32), -math.inf, late
    )


def _hide_past(scores: Tile, first_seen: Any) -> None:
    """The first query of the block sees the keys from ``first_seen`` on."""
    early = scores[: ft.maximum(first_seen + scores.shape[1] - 1, 0)]
    behind = ft.cast(ft.arange(early.shape[0]) - ft.maximum(first_seen, -QUERIES), ft.DT_INT32)
    early[...] = ft.where(
        behind[:, None] < ft.arange(early.shape[1], dtype=ft.DT_INT32), -math.inf, early
    )
