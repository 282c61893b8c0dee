"""What the forms of attention share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fractile as ft
from fractile._language.index import Size
from fractile._language.sizes import as_size
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import DataType, is_float, name_of, working_dtype


class Paged(NamedTuple):
    """The keys or the values of one head. Slicing them gathers the rows from their pages."""

    pages: Tile
    table: Tile
    first: Size
    length: Size

    @property
    def shape(self) -> Shape:
        return self.length, self.pages.shape[-1]

    @property
    def dtype(self) -> DataType:
        return self.pages.dtype

    def read(self) -> Tile:
        rows, size = ft.empty(self.shape, self.dtype), self.pages.shape[1]
        for page in ft.loop(
            self.first // size, (self.first + self.length + size - 1) // size, name="pages"
        ):
            start = page * size - self.first
            own = rows[ft.maximum(start, 0) : ft.maximum(start + size, 0)]
            own[...] = self.pages[self.table[page], ft.maximum(-start, 0) :][: own.shape[0]]
        return rows


def _part(x: Tile | Paged, keys: slice) -> Any:
    """Neither end of the slice is negative."""
    if isinstance(x, Tile):
        return x[keys]
    stop = ft.minimum(keys.stop, x.length)
    return x._replace(first=x.first + keys.start, length=ft.maximum(stop - keys.start, 0))


def block(x: Tile | Paged, keys: slice) -> Tile:
    own: Tile | Paged = _part(x, keys)
    return own if isinstance(own, Tile) else own.read()


class Head(NamedTuple):
    """Matrices. Query ``i`` sees the keys up to ``i + shift``, or all if that is None, and of
    those the last ``window``."""

    q: Tile
    k: Tile | Paged
    v: Tile | Paged
    mask: Tile | None
    shift: Any
    window: Any
    out: Tile
    lse: Tile | None
    # As ``spans_of`` gives them, while the keys start where the mask's do.
    spans: Tile | None = None

    @property
    def working(self) -> DataType:
        return working_dtype(self.q.dtype, self.k.dtype, self.v.dtype)

    @property
    def lowest(self) -> float:
        """Below every score, but finite: a row that is masked so far has weights of 0, not NaN."""
        return float(np.finfo(name_of(self.working)).min)

    def first_key(self, query: Size) -> Any:
        """The first that the query sees."""
        if self.window is None:
            return 0
        return ft.clip(query + self.shift - self.window + 1, 0, self.k.shape[0])

    def span(self, queries: slice) -> tuple[Any, Any, Any, Any]:
        """The start of the keys that any of these queries sees; the start and the end of those
        that the mask leaves alone for all of them; and the end of the first."""
        if self.spans is None:
            return 0, 0, 0, self.k.shape[0]
        firsts, changes, ends = (self.spans[queries, i] for i in range(3))
        found = ft.amin(firsts), ft.amax(firsts), ft.amin(changes), ft.amax(ends)
        a, b, c, d = (ft.clip(as_size(own, "a key"), 0, self.k.shape[0]) for own in found)
        return a, b, c, d

    def on_keys(self, keys: slice) -> "Head":
        return self._replace(
            k=_part(self.k, keys),
            v=_part(self.v, keys),
            mask=None if self.mask is None else self.mask[:, keys],
            shift=None if self.shift is None else self.shift - keys.start,
        )


def masked(scores: Tile, part: Tile) -> Tile:
    return scores + part if is_float(part.dtype) else ft.where(part, scores, -math.inf)


def for_each(shape: Shape, body: Callable[[tuple[Any, ...]], None], at: Shape = ()) -> None:
    if len(at) == len(shape):
        body(at)
        return
    for i in ft.loop(shape[len(at)], name="heads" if len(at) + 1 == len(shape) else "batch"):
        for_each(shape, body, (*at, i))
