"""What the forms of attention share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fractile as ft
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import is_float

# Below every score, but finite: a row that is masked so far has weights of 0, not NaN.
LOWEST = float(np.finfo(np.float32).min)


class Head(NamedTuple):
    """Matrices. Query ``i`` sees the keys up to ``i + shift``, or all if that is None."""

    q: Tile
    k: Tile
    v: Tile
    mask: Tile | None
    shift: Any
    out: Tile


def masked(scores: Tile, part: Tile) -> Tile:
    return scores + part if is_float(part.dtype) else ft.where(part, scores, -math.inf)


def for_each(shape: Shape, body: Callable[[tuple[Any, ...]], None], at: Shape = ()) -> None:
    if len(at) == len(shape):
        body(at)
        return
    for i in ft.loop(shape[len(at)], name="heads" if len(at) + 1 == len(shape) else "batch"):
        for_each(shape, body, (*at, i))
