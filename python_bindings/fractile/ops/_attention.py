"""``ft.ops.attention``."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import fractile as ft
from fractile._jit.operands import Choice
from fractile._language import index
from fractile._language.backend import backend
from fractile._language.index import Size, require
from fractile._language.sizes import as_size, broadcast_shapes, differ, is_one
from fractile._language.tile import Shape, Tile, show
from fractile._types.dtypes import is_float, name_of, working_dtype
from fractile._types.errors import OperandError
from fractile.ops._attending import columns, rows
from fractile.ops._attending.heads import Head, Paged, for_each
from fractile.ops._attending.spans import spans_of
from fractile.ops._define import (
    ANY,
    Input,
    Optional,
    op,
    require_broadcast,
    require_floats,
    require_shape,
)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """Batches and sequences vary; heads, their widths and the size of a page do not."""
    fixed = {"mask": [-3], "lengths": [], "block_table": []}
    if "block_table" in ranks:
        fixed["k"] = fixed["v"] = [-3, -2, -1]
    return {
        name: tuple(None if axis in fixed.get(name, [-3, -1]) else ANY for axis in range(-rank, 0))
        for name, rank in ranks.items()
    }


def _heads(q: Tile, k: Tile, v: Tile, is_paged: bool) -> Shape:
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
    if is_paged and (q.ndim, k.ndim, v.ndim) != (4, 4, 4):
        raise OperandError._at(
            f"{shapes}; with block_table, q is [batch, heads, sequence, width], and k and v are "
            "[all pages, key heads, page size, width]"
        )
    batch = broadcast_shapes(*(x.shape[:-3] for x in ([q] if is_paged else (q, k, v))))
    if batch is None:
        raise OperandError._at(f"{shapes}, whose batch axes do not broadcast")
    return (*batch, own) if max(q.ndim, k.ndim, v.ndim) > 2 else ()


def _require_integers(name: str, x: Tile | None, shape: Shape) -> None:
    if x is None:
        return
    if is_float(x.dtype) or x.dtype is ft.DT_BOOL:
        raise OperandError._at(f"'{name}' must hold integers, not {name_of(x.dtype)}")
    require_shape(name, x.shape, shape)


def _as_window(window: object, causal: object) -> Any:
    if causal not in (False, True, "upper_left", "lower_right"):
        raise OperandError._at(f"causal is False, True or 'lower_right', not {causal!r}")
    if window is None:
        return None
    width = as_size(window, "window", saturate=True)
    if not causal or (isinstance(width, int) and width < 1):
        raise OperandError._at(f"window={window!r} must be 1 or more, and needs causal")
    require(width >= 1, "window={0} must be 1 or more", width, fault="shape")
    return ft.minimum(width, 2**31 - 1)


def _as_mask(mask: Tile, scores: Shape) -> Tile:
    if not is_float(mask.dtype) and mask.dtype is not ft.DT_BOOL:
        raise OperandError._at(f"'mask' must hold booleans or floats, not {name_of(mask.dtype)}")
    require_broadcast("mask", mask, scores)
    return ft.broadcast_to(mask, scores)


def _in_use(length: Tile, room: Size) -> Size:
    count = as_size(length, "a length", saturate=True)
    problem = "'lengths' holds {0}, and there are {1} keys"
    require((count >= 0) & (count <= room), problem, count, room)
    return index.maximum(count, 0)


@op(_axes, revision=2)
def attention(
    q: Input,
    k: Input,
    v: Input,
    *,
    mask: Optional = None,
    causal: bool | str = False,
    scale: Annotated[Any, ft.Scalar(ft.DT_FP64) | None] = None,
    window: int | None = None,
    lengths: Optional = None,
    block_table: Optional = None,
    return_lse: bool = False,
) -> Tile | tuple[Tile, Tile]:
    """PyTorch's ``scaled_dot_product_attention``, in memory linear in the sequences.

    Operands are ``[..., heads, sequence, width]``, and key heads may divide query heads. A
    boolean ``mask`` keeps what is true; a float one is added. ``causal="lower_right"`` aligns the
    last query with the last key in use. A fully masked row gives 0.

    With ``causal``, a query sees its last ``window`` keys. ``lengths`` has the keys in use for
    each batch entry. ``block_table`` lists each entry's pages, and ``k`` and ``v`` are then
    ``[all pages, key heads, page size, width]``. ``return_lse`` also gives the logarithm of each
    query's sum of exponentials.
    """
    shape = (*_heads(q, k, v, block_table is not None), q.shape[-2], v.shape[-1])
    out = ft.empty_like(ft.zeros((), q.dtype), shape)
    lse = ft.empty(shape[:-1], working_dtype(q.dtype, k.dtype, v.dtype)) if return_lse else None
    attend(q, k, v, (out, lse), mask, causal, scale, window, lengths, block_table)
    return out if lse is None else (out, lse)


def attend(
    q: Tile,
    k: Tile,
    v: Tile,
    results: tuple[Tile, Tile | None],
    mask: Tile | None = None,
    causal: bool | str = False,
    scale: Any = None,
    window: Any = None,
    lengths: Tile | None = None,
    block_table: Tile | None = None,
) -> None:
    """``attention``, into tiles of any layout."""
    out, lse = results
    heads, window = _heads(q, k, v, block_table is not None), _as_window(window, causal)
    room, working = k.shape[-2], working_dtype(q.dtype, k.dtype, v.dtype)
    _require_integers("lengths", lengths, heads[:-1])
    if block_table is not None:
        _require_integers("block_table", block_table, (heads[0], *(block_table.shape[-1:] or [1])))
        room = room * block_table.shape[1]
    shift = None if not causal else room - q.shape[-2] if causal == "lower_right" else 0
    if scale is None:
        scale = ft.maximum(q.shape[-1], 1) ** -0.5
    spans = None
    if mask is not None:
        given, mask = mask, _as_mask(mask, (*heads, q.shape[-2], room))
        if backend().target_kind != "cube":
            spans = spans_of(given, mask.shape)

    def of_head(x: Tile, at: Shape) -> Tile:
        """Neighbouring query heads share a key head."""
        if x.ndim == 2:
            return x
        x = ft.broadcast_to(x, heads[:-1] + x.shape[-3:])
        return x[(*at[:-1], at[-1] * x.shape[-3] // heads[-1])]

    def cached(x: Tile, at: Shape) -> Tile | Paged:
        if block_table is None:
            return of_head(x, at)
        return Paged(x[:, at[-1] * x.shape[1] // heads[-1]], block_table[at[0]], 0, room)

    def head_at(at: Shape) -> Head:
        part = None if mask is None else mask[(*at, ...)]
        operands = of_head(q, at), cached(k, at), cached(v, at)
        head = Head(
            *operands,
            part,
            shift,
            window,
            out[(*at, ...)],
            None if lse is None else lse[(*at, ...)],
            None if spans is None else spans[(*at, ...)],
        )
        if lengths is None:
            return head
        count = _in_use(lengths[at[:-1]], room)
        head = head.on_keys(slice(0, count))
        return head._replace(shift=count - q.shape[-2]) if causal == "lower_right" else head

    def group_at(at: Shape) -> Head:
        """The single queries of the heads that share their keys are the rows of one matrix."""
        first = at[-1] * sharing
        own, head = (*at[:-1], slice(first, first + sharing), 0), head_at((*at[:-1], first))
        head = head._replace(
            q=ft.broadcast_to(q, heads + q.shape[-2:])[own],
            mask=None if mask is None else mask[own][:, : head.k.shape[0]],
            out=out[own],
            lse=None if lse is None else lse[own],
            spans=None if spans is None else spans[own],
        )
        if spans is not None:
            first_seen, *_, end = head.span(slice(None))
            head = head.on_keys(slice(first_seen, end))
        if causal:
            head = head.on_keys(slice(head.first_key(0), ft.maximum(head.shift + 1, 0)))
        return head._replace(shift=None, window=None)

    counts = [x.shape[-3] if x.ndim > 2 else 1 for x in (q, k, v)]
    if heads and is_one(q.shape[-2]) and all(isinstance(n, int) and n for n in counts):
        groups = math.lcm(*counts[1:])
        sharing, keys = counts[0] // groups, room if window is None else ft.minimum(room, window)
        rows.attend((*heads[:-1], groups), group_at, scale, (sharing, keys, v.shape[-1]), working)
    elif backend().target_kind == "cube" or is_one(q.shape[-2]):
        rows.attend(heads, head_at, scale, (q.shape[-2], room, v.shape[-1]), working)
    else:
        for_each(heads, lambda at: columns.attend(head_at(at), scale))
