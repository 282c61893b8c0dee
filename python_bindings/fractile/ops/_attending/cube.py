"""Attention on the cube. Scores are kept as queries by keys, and both products take the
operands' own dtype."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import fractile as ft
from fractile._language.elementwise import in_dtype
from fractile._language.tile import Shape, Tile
from fractile.ops._attending.heads import LOWEST, Head, for_each, masked

_QUERIES = 128

# Keys are shared out only if so many cores would be idle, and in runs that repay another phase.
_CORES = 24
_LEAST_RUN = 1024


class _Sums(NamedTuple):
    """For each query its greatest score, and the sums of its weights and of its weighted values."""

    top: Tile
    total: Tile
    result: Tile

    def mean(self) -> Tile:
        mean: Tile = self.result * ft.where(self.total == 0, 0, 1 / self.total)
        return mean


def _keys_at_a_time(head: Head) -> int:
    """Half of a block's scores and results fit a vector core's UB. Few queries take more keys,
    since each transfer and each instruction has a fixed cost."""
    count, width = head.q.shape[0], head.v.shape[1]
    if isinstance(count, int) and count <= _QUERIES // 4:
        return 512
    return 256 if isinstance(width, int) and width <= 128 else 128


def _sum_up(head: Head, first: Any, scale: Any) -> _Sums:
    """For the block of queries from ``first`` on."""
    q, k, v, mask, shift, _ = head
    rows = slice(first, first + _QUERIES)
    queries = q[rows]
    count = queries.shape[0]
    top = ft.full((count, 1), LOWEST, ft.DT_FP32)
    total = ft.zeros((count, 1), ft.DT_FP32)
    result = ft.zeros((count, v.shape[1]), ft.DT_FP32)

    def take(start: Any, stop: Any, step: int, is_diagonal: bool) -> None:
        for j in ft.loop(start, stop, step, name="diagonal" if is_diagonal else "keys"):
            keys = slice(j, ft.minimum(j + step, stop))
            scores = ft.matmul(queries, k[keys].T, ft.DT_FP32) * scale
            if mask is not None:
                scores = masked(scores, mask[rows, keys])
            if is_diagonal:
                own = ft.cast(ft.arange(count), ft.DT_INT32)[:, None]
                late = ft.cast(ft.arange(scores.shape[1]) + (j - first - shift), ft.DT_INT32)
                scores = ft.where(late > own, -math.inf, scores)

            new_top = ft.maximum(top, ft.amax(scores, 1, keepdim=True))
            decay = ft.exp(top - new_top)
            top[...] = new_top
            weights = ft.exp(scores - top)
            if mask is not None or is_diagonal:
                # These scores are in UB already, which has no room for both.
                scores[...] = weights
                weights = scores
            total[...] = total * decay + ft.sum(weights, 1, keepdim=True)
            part = ft.matmul(in_dtype(weights, v.dtype), v[keys], ft.DT_FP32)
            result[...] = result * decay + part

    seen_by_all = k.shape[0] if shift is None else ft.clip(first + shift, 0, k.shape[0])
    take(0, seen_by_all, _keys_at_a_time(head), is_diagonal=False)
    if shift is not None:
        take(seen_by_all, ft.clip(first + count + shift, 0, k.shape[0]), _QUERIES, is_diagonal=True)
    return _Sums(top, total, result)


def _attend_whole(heads: Shape, head_at: Callable[[Shape], Head], scale: Any) -> None:
    def attend(at: Shape) -> None:
        head = head_at(at)
        for i in ft.loop(0, head.q.shape[0], _QUERIES, name="queries"):
            head.out[i : i + _QUERIES] = _sum_up(head, i, scale).mean()

    for_each(heads, attend)


def _attend_in_runs(
    heads: Shape, head_at: Callable[[Shape], Head], scale: Any, runs: Any, shape: Shape
) -> None:
    """Each run of keys is summed by itself, and then the runs are joined."""
    count, width = shape
    parts = _Sums(
        *(ft.empty_like(ft.zeros(()), (*heads, runs, count, size)) for size in (1, 1, width))
    )

    def attend(at: Shape) -> None:
        q, k, v, mask, shift, out = head_at(at)
        length = (k.shape[0] + runs - 1) // runs
        for run in ft.loop(runs, name="runs"):
            keys = slice(run * length, run * length + length)
            own_mask = None if mask is None else mask[:, keys]
            own = Head(
                q, k[keys], v[keys], own_mask, shift if shift is None else shift - keys.start, out
            )
            for i in ft.loop(0, count, _QUERIES, name="queries"):
                for part, sums in zip(parts, _sum_up(own, i, scale), strict=True):
                    part[(*at, run, slice(i, i + _QUERIES))] = sums

    def join(at: Shape) -> None:
        top, total, result = (part[(*at, ...)] for part in parts)
        decay = ft.exp(top - ft.amax(top, 0))
        head_at(at).out[...] = _Sums(
            top, ft.sum(total * decay, 0), ft.sum(result * decay, 0)
        ).mean()

    for_each(heads, attend)
    for_each(heads, join)


def attend(heads: Shape, head_at: Callable[[Shape], Head], scale: Any, sizes: Shape) -> None:
    """``sizes`` are the queries and the keys of a head, and the width of its values."""
    count, keys, width = sizes
    blocks = math.prod(ft.clip(size, 1, _CORES) for size in (*heads, -(-count // _QUERIES)))
    runs = ft.maximum(ft.minimum(_CORES // blocks, keys // _LEAST_RUN), 1)
    ft.when(runs == 1)(lambda: _attend_whole(heads, head_at, scale))
    ft.when(runs > 1)(lambda: _attend_in_runs(heads, head_at, scale, runs, (count, width)))
