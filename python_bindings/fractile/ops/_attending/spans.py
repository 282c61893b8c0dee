"""The keys that a mask lets each query see, so that blocks of the others can be skipped."""

import fractile as ft
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import is_float

# A key whose mask is so far below its row's greatest has no weight, whatever its score.
_HIDING = 1e30


def spans_of(mask: Tile, scores: Shape) -> Tile:
    """``[..., queries, 3]``: the first key that is seen, the first after it whose score the mask
    changes, and the end of those that are seen. It is computed once for all that share a row."""
    count = scores[-1]
    rows = mask[(None,) * (len(scores) - mask.ndim)]
    rows = ft.broadcast_to(rows, (*rows.shape[:-1], count))
    spans = ft.zeros((*rows.shape[:-1], 3), ft.DT_INT32)

    @ft.when(count > 0)
    def _() -> None:
        is_seen = is_plain = rows
        if is_float(rows.dtype):
            floor = ft.cast(ft.amax(rows, -1, keepdim=True), ft.DT_FP32) - _HIDING
            is_seen, is_plain = ~(rows < floor), rows == 0
        at, beyond = ft.cast(ft.arange(count), ft.DT_INT32), ft.cast(count, ft.DT_INT32)
        spans[..., :1] = first = ft.amin(ft.where(is_seen, at, beyond), -1, keepdim=True)
        spans[..., 1] = ft.amin(ft.where(is_plain | (at < first), beyond, at), -1)
        spans[..., 2] = ft.amax(ft.where(is_seen, at + 1, 0), -1)

    return ft.broadcast_to(spans, (*scores[:-1], 3))
