"""``ft.ops.attention``."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import fractile as ft
from fractile._language.backend import backend
from fractile._language.sizes import broadcast_shapes, differ, is_one
from fractile._language.tile import Shape, Tile, show
from fractile._types.annotations import Variation
from fractile._types.dtypes import is_float, name_of
from fractile._types.errors import OperandError
from fractile.ops._attending import cpu, cube
from fractile.ops._attending.heads import Head, for_each
from fractile.ops._define import (
    ANY,
    Input,
    Optional,
    op,
    require_broadcast,
    require_floats,
    require_shape,
)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    """Batches and sequences vary; heads and their widths do not."""
    return {
        name: tuple(
            None if axis == -3 or (axis == -1 and name != "mask") else ANY
            for axis in range(-rank, 0)
        )
        for name, rank in ranks.items()
    }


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


@op(_axes, cube=2)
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

    def head_at(at: Shape) -> Head:
        part = None if mask is None else mask[(*at, ...)]
        return Head(of_head(q, at), of_head(k, at), of_head(v, at), part, shift, out[(*at, ...)])

    def group_at(at: Shape) -> Head:
        """The single queries of the heads that share their keys are the rows of one matrix."""
        first = (*at[:-1], at[-1] * sharing)
        rows = (*at[:-1], slice(first[-1], first[-1] + sharing), 0)
        seen = slice(None) if shift is None else slice(ft.maximum(shift + 1, 0))
        queries = ft.broadcast_to(q, heads + q.shape[-2:])[rows]
        part = None if mask is None else mask[(*rows, seen)]
        return Head(
            queries, of_head(k, first)[seen], of_head(v, first)[seen], part, None, out[rows]
        )

    counts = [x.shape[-3] if x.ndim > 2 else 1 for x in (q, k, v)]
    if backend().target_kind != "cube":
        for_each(heads, lambda at: cpu.attend(head_at(at), scale))
    elif heads and is_one(q.shape[-2]) and all(isinstance(n, int) and n for n in counts):
        groups = math.lcm(*counts[1:])
        sharing = counts[0] // groups
        cube.attend((*heads[:-1], groups), group_at, scale, (sharing, *v.shape[-2:]))
    else:
        cube.attend(heads, head_at, scale, (q.shape[-2], *v.shape[-2:]))
    return out
