"""Checks the operands of attention, and cuts them into heads."""

import functools
import math
from typing import Any

import fractile as ft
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
from fractile.ops._define import require_broadcast, require_floats, require_shape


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


class Problem:
    """It takes ``ft.ops.attention``'s arguments."""

    def __init__(
        self,
        q: Tile,
        k: Tile,
        v: Tile,
        mask: Tile | None = None,
        causal: bool | str = False,
        scale: Any = None,
        window: Any = None,
        lengths: Tile | None = None,
        block_table: Tile | None = None,
    ) -> None:
        self.heads = heads = _heads(q, k, v, block_table is not None)
        self.q, self.k, self.v, self._window = q, k, v, _as_window(window, causal)
        self._causal, self._lengths, self._table = causal, lengths, block_table
        room, self.working = k.shape[-2], working_dtype(q.dtype, k.dtype, v.dtype)
        _require_integers("lengths", lengths, heads[:-1])
        if block_table is not None:
            _require_integers(
                "block_table", block_table, (heads[0], *(block_table.shape[-1:] or [1]))
            )
            room = room * block_table.shape[1]
        self._room = room
        self._shift = None if not causal else room - q.shape[-2] if causal == "lower_right" else 0
        self.scale = ft.maximum(q.shape[-1], 1) ** -0.5 if scale is None else scale
        self._mask = self._spans = None
        if mask is not None:
            self._mask = _as_mask(mask, (*heads, q.shape[-2], room))
            if backend().target_kind != "cube":
                self._spans = spans_of(mask, self._mask.shape)

    @property
    def counts(self) -> list[Size]:
        """The heads of the queries, of the keys and of the values."""
        return [x.shape[-3] if x.ndim > 2 else 1 for x in (self.q, self.k, self.v)]

    def _of_head(self, x: Tile, at: Shape) -> Tile:
        """Neighbouring query heads share a key head."""
        if x.ndim == 2:
            return x
        x = ft.broadcast_to(x, self.heads[:-1] + x.shape[-3:])
        return x[(*at[:-1], at[-1] * x.shape[-3] // self.heads[-1])]

    def _cached(self, x: Tile, at: Shape) -> Tile | Paged:
        if self._table is None:
            return self._of_head(x, at)
        return Paged(x[:, at[-1] * x.shape[1] // self.heads[-1]], self._table[at[0]], 0, self._room)

    def head_at(self, out: Tile, lse: Tile | None, at: Shape) -> Head:
        def own(x: Tile | None) -> Any:
            return None if x is None else x[(*at, ...)]

        mask = own(self._mask)
        operands = self._of_head(self.q, at), self._cached(self.k, at), self._cached(self.v, at)
        head = Head(
            *operands, mask, self._shift, self._window, own(out), own(lse), own(self._spans)
        )
        if self._lengths is None:
            return head
        count = _in_use(self._lengths[at[:-1]], self._room)
        head = head.on_keys(slice(0, count))
        is_aligned = self._causal == "lower_right"
        return head._replace(shift=count - self.q.shape[-2]) if is_aligned else head

    def _group_at(self, out: Tile, lse: Tile | None, sharing: Size, at: Shape) -> Head:
        """The single queries of the heads that share their keys are the rows of one matrix."""
        first = at[-1] * sharing
        own = (*at[:-1], slice(first, first + sharing), 0)
        head = self.head_at(out, lse, (*at[:-1], first))
        head = head._replace(
            q=ft.broadcast_to(self.q, self.heads + self.q.shape[-2:])[own],
            mask=None if self._mask is None else self._mask[own][:, : head.k.shape[0]],
            out=out[own],
            lse=None if lse is None else lse[own],
            spans=None if self._spans is None else self._spans[own],
        )
        if self._spans is not None:
            first_seen, *_, end = head.span(slice(None))
            head = head.on_keys(slice(first_seen, end))
        if self._causal:
            head = head.on_keys(slice(head.first_key(0), ft.maximum(head.shift + 1, 0)))
        return head._replace(shift=None, window=None)

    def attend(self, out: Tile, lse: Tile | None) -> None:
        """Into tiles of any layout."""
        heads, counts, count, width = self.heads, self.counts, self.q.shape[-2], self.v.shape[-1]
        head_at = functools.partial(self.head_at, out, lse)
        if heads and is_one(count) and all(isinstance(n, int) and n for n in counts):
            groups = math.lcm(*map(int, counts[1:]))
            sharing = counts[0] // groups
            keys = self._room if self._window is None else ft.minimum(self._room, self._window)
            group_at = functools.partial(self._group_at, out, lse, sharing)
            sizes = sharing, keys, width
            rows.attend((*heads[:-1], groups), group_at, self.scale, sizes, self.working)
        elif backend().target_kind == "cube" or is_one(count):
            rows.attend(heads, head_at, self.scale, (count, self._room, width), self.working)
        else:
            for_each(heads, lambda at: columns.attend(head_at(at), self.scale))
