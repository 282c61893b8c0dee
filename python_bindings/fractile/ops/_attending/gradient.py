"""The gradients of attention. Each block of weights is made again from its queries' log-sum-exp."""

import math
from typing import Any, NamedTuple

import fractile as ft
from fractile._language.functions import flushing_exp
from fractile._language.index import folded
from fractile._language.sizes import is_one
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import is_float
from fractile.ops._attending.columns import QUERIES, for_each_block
from fractile.ops._attending.heads import Head, block, for_each
from fractile.ops._attending.problem import Problem

# Five products share each block of scores, so it is longer than the forward pass's.
_KEYS = 96
# Up to here a log-sum-exp in fp32 gives the weights to five digits.
_LARGEST_EXACT = 64


class Gradients(NamedTuple):
    """What is added to, in the shapes of the operands."""

    q: Tile
    k: Tile
    v: Tile
    mask: Tile | None = None
    scale: Tile | None = None


def _add_spread(x: Tile, rows: slice, columns: slice, terms: Tile) -> None:
    """To a matrix that may be broadcast along either axis."""
    for axis in (axis for axis in (0, 1) if is_one(x.shape[axis])):
        terms = ft.sum(terms, axis, keepdim=True)
    x[
        tuple(
            slice(None) if is_one(n) else own
            for n, own in zip(x.shape, (rows, columns), strict=True)
        )
    ] += terms


def _totals(head: Head, first: Any, queries: Tile, lse: Tile) -> Tile:
    """What each query's weights add up to. That is 1, unless a mask such as -1e9 over all its keys
    has made its log-sum-exp so large that the logarithm was rounded away."""
    is_rounded = (ft.abs(lse) > _LARGEST_EXACT) & (lse != math.inf)
    totals = ft.zeros(lse.shape, lse.dtype)

    def add(_: slice, scores: Tile) -> None:
        totals[...] = totals + ft.sum(flushing_exp(scores - lse), 0, keepdim=True)

    for _ in ft.loop(ft.max(ft.cast(is_rounded, ft.DT_INT32)), name="totals"):
        for_each_block(head, first, queries, _KEYS, add)
    return ft.where(is_rounded, totals, 1)


def _add_from(head: Head, first: Any, scale: Any, cotangents: Any, sums: Gradients) -> None:
    rows, (dout, dlse), dtype = slice(first, first + QUERIES), cotangents, head.working
    assert head.lse is not None
    queries, douts = ft.cast(head.q[rows], dtype) * scale, ft.cast(dout[rows], dtype)
    columns, lse = +queries.T, head.lse[None, rows]
    lse = ft.where(lse == -math.inf, math.inf, lse)
    dlses = None if dlse is None else dlse[None, rows]
    if head.mask is not None and is_float(head.mask.dtype):
        totals = _totals(head, first, columns, lse)
        douts, dlses = douts / totals.T, None if dlses is None else dlses / totals
    turned = +douts.T
    shared = ft.sum(turned * head.out[rows].T, 0, keepdim=True)
    shared = shared if dlses is None else shared - dlses
    dq = ft.zeros((queries.shape[1], queries.shape[0]), dtype)

    def take(keys: slice, weights: Tile) -> None:
        weights[...] = flushing_exp(weights - lse)
        sums.v[keys] += weights @ douts
        dscores = (block(head.v, keys) @ turned - shared) * weights
        sums.k[keys] += dscores @ queries
        dq[...] = dq + block(head.k, keys).T @ dscores
        if sums.mask is not None:
            _add_spread(sums.mask, rows, keys, dscores.T)

    for_each_block(head, first, columns, _KEYS, take)
    sums.q[rows] += dq.T * scale
    if sums.scale is not None:
        sums.scale[...] = sums.scale + ft.sum(dq.T * head.q[rows])


def add_gradients(problem: Problem, results: Any, cotangents: Any, sums: Gradients) -> None:
    """``results`` are the output and the log-sum-exps. The second cotangent may be None."""
    heads, counts = problem.heads, problem.counts
    is_grouped = heads and all(isinstance(count, int) for count in counts)
    # The heads of different groups share no keys, and so may run at once.
    groups = math.gcd(*map(int, counts)) if is_grouped else heads[-1] if heads else 1
    members = heads[-1] // groups if is_grouped and groups else 1

    def add_head(at: Shape) -> None:
        *batch, group, member = at
        own = (*batch, group * members + member) if heads else ()

        def of_head(x: Any) -> Any:
            x = x[(None,) * (len(batch) + 3 - x.ndim)]
            count = x.shape[-3]
            number = (
                group * (count // groups) + folded(member * count // heads[-1])
                if is_grouped
                else group
            )
            pairs = zip((*batch, number), x.shape, strict=False)
            return x[tuple(0 if is_one(size) else i for i, size in pairs)]

        head = problem.head_at(results[0], results[1], own)
        views: list[Any] = [None if x is None else of_head(x) for x in sums[:4]]
        parts = Gradients._make([*views, sums.scale])
        given = [None if x is None else x[(*own, ...)] for x in cotangents]
        for i in ft.loop(0, head.q.shape[0], QUERIES, name="queries"):
            _add_from(head, i, problem.scale, given, parts)

    for_each((*heads[:-1], groups), lambda at: for_each((members,), lambda m: add_head((*at, *m))))
