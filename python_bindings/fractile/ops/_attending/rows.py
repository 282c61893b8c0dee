"""Attention with scores kept as queries by keys: on the cube, and for few queries on the CPU."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import fractile as ft
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.functions import flushing_exp
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import DataType
from fractile.ops._attending.heads import Head, block, for_each, masked

_QUERIES = 128

# Keys are shared out only if so many cores would be idle, and in runs that repay another phase.
_CORES = 24
_LEAST_RUN = 1024


class _Sums(NamedTuple):
    """For each query its greatest score, and the sums of its weights and of its weighted values."""

    top: Tile
    total: Tile
    result: Tile

    def store(self, head: Head, rows: slice) -> None:
        head.out[rows] = self.result * ft.where(self.total == 0, 0, 1 / self.total)
        if head.lse is not None:
            head.lse[rows] = (self.top + ft.log(self.total))[:, 0]


def _keys_at_a_time(head: Head) -> int:
    """Half of a block's scores and results fit a vector core's UB. Few queries take more keys,
    since each transfer and each instruction has a fixed cost."""
    count, width = head.q.shape[0], head.v.shape[1]
    if isinstance(count, int) and count <= _QUERIES // 4:
        return 512
    return 256 if isinstance(width, int) and width <= 128 else 128


def _sum_up(head: Head, first: Any, scale: Any) -> _Sums:
    """For the block of queries from ``first`` on."""
    q, k, v, mask, shift, window, *_ = head
    rows, is_cube = slice(first, first + _QUERIES), backend().target_kind == "cube"
    queries = q[rows]
    count = queries.shape[0]
    top = ft.full((count, 1), head.lowest, head.working)
    total = ft.zeros((count, 1), head.working)
    result = ft.zeros((count, v.shape[1]), head.working)

    def take(start: Any, stop: Any, step: int, is_diagonal: bool) -> None:
        for j in ft.loop(start, stop, step, name="diagonal" if is_diagonal else "keys"):
            keys = slice(j, ft.minimum(j + step, stop))
            scores = ft.matmul(queries, block(k, keys).T, head.working) * scale
            if mask is not None:
                scores = masked(scores, mask[rows, keys])
            if is_diagonal:
                own = ft.cast(ft.arange(count), ft.DT_INT32)[:, None]
                late = ft.cast(ft.arange(scores.shape[1]) + (j - first - shift), ft.DT_INT32)
                is_hidden = late > own if window is None else (late > own) | (own - late >= window)
                scores = ft.where(is_hidden, -math.inf, scores)

            new_top = ft.maximum(top, ft.amax(scores, 1, keepdim=True))
            decay = ft.exp(top - new_top)
            top[...] = new_top
            weights = ft.exp(scores - top) if is_cube else flushing_exp(scores - top)
            if mask is not None or is_diagonal:
                # These scores are in UB already, which has no room for both.
                scores[...] = weights
                weights = scores
            total[...] = total * decay + ft.sum(weights, 1, keepdim=True)
            rounded = in_dtype(weights, v.dtype) if is_cube else weights
            part = ft.matmul(rounded, block(v, keys), head.working)
            result[...] = result * decay + part

    seen_by_all = k.shape[0] if shift is None else ft.clip(first + shift, 0, k.shape[0])
    start = ft.minimum(head.first_key(first + count - 1), seen_by_all)
    if window is not None:
        take(head.first_key(first), start, _QUERIES, is_diagonal=True)
    take(start, seen_by_all, _keys_at_a_time(head), is_diagonal=False)
    if shift is not None:
        take(seen_by_all, ft.clip(first + count + shift, 0, k.shape[0]), _QUERIES, is_diagonal=True)
    return _Sums(top, total, result)


def _attend_whole(heads: Shape, head_at: Callable[[Shape], Head], scale: Any) -> None:
    def attend(at: Shape) -> None:
        head = head_at(at)
        for i in ft.loop(0, head.q.shape[0], _QUERIES, name="queries"):
            _sum_up(head, i, scale).store(head, slice(i, i + _QUERIES))

    for_each(heads, attend)


def _attend_in_runs(
    heads: Shape,
    head_at: Callable[[Shape], Head],
    scale: Any,
    runs: Any,
    shape: Shape,
    dtype: DataType,
) -> None:
    """Each run of keys is summed by itself, and then the runs are joined."""
    count, width = shape
    parts = _Sums(*(ft.empty((*heads, runs, count, size), dtype) for size in (1, 1, width)))

    def attend(at: Shape) -> None:
        head = head_at(at)
        length = (head.k.shape[0] + runs - 1) // runs
        for run in ft.loop(runs, name="runs"):
            own = head.on_keys(slice(run * length, run * length + length))
            for i in ft.loop(0, count, _QUERIES, name="queries"):
                for part, sums in zip(parts, _sum_up(own, i, scale), strict=True):
                    part[(*at, run, slice(i, i + _QUERIES))] = sums

    def join(at: Shape) -> None:
        top, total, result = (part[(*at, ...)] for part in parts)
        greatest = ft.amax(top, 0)
        decay = ft.exp(top - greatest)
        sums = _Sums(greatest, ft.sum(total * decay, 0), ft.sum(result * decay, 0))
        sums.store(head_at(at), slice(None))

    for_each(heads, attend)
    for_each(heads, join)


def attend(
    heads: Shape, head_at: Callable[[Shape], Head], scale: Any, sizes: Shape, dtype: DataType
) -> None:
    """``sizes`` are the queries and the keys of a head, and the width of its values."""
    count, keys, width = sizes
    blocks = math.prod(ft.clip(size, 1, _CORES) for size in (*heads, -(-count // _QUERIES)))
    runs = ft.maximum(ft.minimum(_CORES // blocks, keys // _LEAST_RUN), 1)
    ft.when(runs == 1)(lambda: _attend_whole(heads, head_at, scale))
    ft.when(runs > 1)(lambda: _attend_in_runs(heads, head_at, scale, runs, (count, width), dtype))
