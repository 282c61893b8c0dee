"""``ft.ops.attention``."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np

import fractile as ft
from fractile._language.functions import flushing_exp
from fractile._language.sizes import broadcast_shapes, differ
from fractile._language.tile import Shape, Tile, show
from fractile._types.annotations import Variation
from fractile._types.dtypes import is_float, name_of
from fractile._types.errors import OperandError
from fractile.ops._define import (
    ANY,
    Input,
    Optional,
    op,
    require_broadcast,
    require_floats,
    require_shape,
)

# A block of scores has this many queries and keys, and fits the fastest cache.
_QUERIES = 64
_KEYS = 72

# Below every score, but finite: a row that is masked so far has weights of 0, not NaN.
_LOWEST = float(np.finfo(np.float32).min)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    """Batches and sequences vary; heads and their widths do not."""
    return {
        name: tuple(
            None if axis == -3 or (axis == -1 and name != "mask") else ANY
            for axis in range(-rank, 0)
        )
        for name, rank in ranks.items()
    }


def _attend(q: Tile, k: Tile, v: Tile, mask: Optional, shift: Any, scale: Any, out: Tile) -> None:
    """One head. Query ``i`` sees the keys up to ``i + shift``, or all if that is None.

    Scores are kept as keys by queries. Vectors then run along the queries, so that no maximum or
    sum crosses lanes, and neither the keys nor the values need a transpose.
    """
    for i in ft.loop(0, q.shape[0], _QUERIES, name="queries"):
        rows = slice(i, i + _QUERIES)
        queries = ft.cast(q[rows].T, ft.DT_FP32) * scale
        count = queries.shape[1]
        top = ft.full((1, count), _LOWEST, ft.DT_FP32)
        total = ft.zeros((1, count), ft.DT_FP32)
        result = ft.zeros((v.shape[1], count), ft.DT_FP32)

        end = k.shape[0] if shift is None else ft.clip(i + count + shift, 0, k.shape[0])
        for j in ft.loop(0, end, _KEYS, name="keys"):
            keys = slice(j, ft.minimum(j + _KEYS, end))
            scores = k[keys] @ queries
            if mask is not None:
                part = mask[rows, keys].T
                scores = (
                    scores + part if is_float(part.dtype) else ft.where(part, scores, -math.inf)
                )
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


def _for_each(shape: Shape, body: Callable[[tuple[Any, ...]], None], at: Shape = ()) -> None:
    if len(at) == len(shape):
        body(at)
        return
    for i in ft.loop(shape[len(at)], name="heads" if len(at) + 1 == len(shape) else "batch"):
        _for_each(shape, body, (*at, i))


def _heads(q: Tile, k: Tile, v: Tile) -> Shape:
    """Checks the operands, and gives the batch and head axes of the result."""
    require_floats(q=q, k=k, v=v)
    shapes = f"q, k and v have shapes {show(q.shape)}, {show(k.shape)} and {show(v.shape)}"
    if min(q.ndim, k.ndim, v.ndim) < 2 or differ(q.shape[-1], k.shape[-1]):
        raise OperandError._at(f"{shapes}; each is [..., sequence, width], with q as wide as k")
    require_shape("v", v.shape[-2:], (k.shape[-2], v.shape[-1]))
    own, *others = (x.shape[-3] if x.ndim > 2 else 1 for x in (q, k, v))
    for count in others:
        if isinstance(own, int) and isinstance(count, int) and (own % count if count else own):
            raise OperandError._at(f"{shapes}; {count} key heads do not divide {own} query heads")
    batch = broadcast_shapes(*(x.shape[:-3] for x in (q, k, v)))
    if batch is None:
        raise OperandError._at(f"{shapes}, whose batch axes do not broadcast")
    return (*batch, own) if max(q.ndim, k.ndim, v.ndim) > 2 else ()


@op(_axes)
def attention(
    q: Input,
    k: Input,
    v: Input,
    *,
    mask: Optional = None,
    causal: bool | str = False,
    scale: Annotated[Any, ft.Scalar(ft.DT_FP32) | None] = None,
) -> Tile:
    """PyTorch's ``scaled_dot_product_attention``, in memory linear in the sequences.

    Operands are ``[..., heads, sequence, width]``, and key heads may divide query heads. A
    boolean ``mask`` keeps what is true; a float one is added. ``causal="lower_right"`` aligns the
    last query with the last key. A fully masked row gives 0.
    """
    heads = _heads(q, k, v)
    if causal not in (False, True, "upper_left", "lower_right"):
        raise OperandError._at(f"causal is False, True or 'lower_right', not {causal!r}")
    shift = None if not causal else k.shape[-2] - q.shape[-2] if causal == "lower_right" else 0
    if scale is None:
        scale = ft.maximum(q.shape[-1], 1) ** -0.5
    if mask is not None:
        if not is_float(mask.dtype) and mask.dtype is not ft.DT_BOOL:
            raise OperandError._at(
                f"'mask' must hold booleans or floats, not {name_of(mask.dtype)}"
            )
        scores = (*heads, q.shape[-2], k.shape[-2])
        require_broadcast("mask", mask, scores)
        mask = ft.broadcast_to(mask, scores)
    out = ft.empty_like(ft.zeros((), q.dtype), (*heads, q.shape[-2], v.shape[-1]))

    def of_head(x: Tile, at: tuple[Any, ...]) -> Tile:
        """Neighbouring query heads share a key head."""
        if x.ndim == 2:
            return x
        x = ft.broadcast_to(x, heads[:-1] + x.shape[-3:])
        return x[(*at[:-1], at[-1] * x.shape[-3] // heads[-1])]

    def attend(at: tuple[Any, ...]) -> None:
        part = None if mask is None else mask[(*at, ...)]
        _attend(of_head(q, at), of_head(k, at), of_head(v, at), part, shift, scale, out[(*at, ...)])

    _for_each(heads, attend)
    return out
