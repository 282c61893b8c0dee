"""The reductions that are made of others."""

import builtins
import math

from fractile._language import reductions
from fractile._language.backend import with_rule
from fractile._language.creation import full
from fractile._language.elementwise import in_dtype
from fractile._language.functions import isinf, maximum, where
from fractile._language.index import bounds
from fractile._language.keywords import numpy_keywords
from fractile._language.primitives import exp, log, sqrt
from fractile._language.reductions import amax, axes_of, mean, mean_dtype
from fractile._language.shapes import squeeze
from fractile._language.sizes import Dims, is_constant
from fractile._language.tile import Tile, as_tile
from fractile._types.dtypes import DataType, working_dtype


def _exists(holds: Tile, dim: Dims, keepdim: bool) -> Tile:
    sizes = [holds.shape[axis] for axis in axes_of(holds, dim)]
    if builtins.all(bounds(size)[0] > 0 for size in sizes):
        return amax(holds, dim, keepdim)
    found: Tile = reductions.sum(holds, dim, keepdim) != 0
    return found


@numpy_keywords
def any(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """Whether any element is not 0."""
    return _exists(in_dtype(as_tile(x, "the operand of ft.any"), DataType.DT_BOOL), dim, keepdim)


@numpy_keywords
def all(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """Whether no element is 0."""
    holds = in_dtype(as_tile(x, "the operand of ft.all"), DataType.DT_BOOL)
    always: Tile = _exists(holds ^ True, dim, keepdim) ^ True
    return always


def _variance(x: Tile, dim: Dims, keepdim: bool, ddof: float, dtype: DataType) -> Tile:
    wide = in_dtype(x, working_dtype(dtype))
    centred = wide - mean(wide, dim, keepdim=True)
    count = math.prod(x.shape[axis] for axis in axes_of(x, dim))
    spread: Tile = reductions.sum(centred * centred, dim, keepdim) / maximum(count - ddof, 0)
    return spread


@numpy_keywords
def var(
    x: object, dim: Dims = None, keepdim: bool = False, *, ddof: float = 0, dtype: object = None
) -> Tile:
    """The squares about the mean, summed and divided by their count less ``ddof``."""
    tile = as_tile(x, "the operand of ft.var")
    result = mean_dtype(tile, dtype)
    return in_dtype(_variance(tile, dim, keepdim, ddof, result), result)


@with_rule(lambda args, y, g: [where(y == 0, 0, g / (2 * y))])
def _root(variance: Tile) -> Tile:
    return sqrt(variance)


@with_rule(lambda *_: [None, None])
def _shift(x: Tile, dim: Dims) -> Tile:
    """It cancels, and so has no gradient."""
    top = amax(x, dim, keepdim=True)
    return where(isinf(top), 0, top)


@numpy_keywords
def std(
    x: object, dim: Dims = None, keepdim: bool = False, *, ddof: float = 0, dtype: object = None
) -> Tile:
    """The square root of ``ft.var``."""
    tile = as_tile(x, "the operand of ft.std")
    result = mean_dtype(tile, dtype)
    return in_dtype(_root(_variance(tile, dim, keepdim, ddof, result)), result)


@numpy_keywords
def logsumexp(x: object, dim: Dims = None, keepdim: bool = False) -> Tile:
    """``log(sum(exp(x)))``, without overflow."""
    tile = as_tile(x, "the operand of ft.logsumexp")
    result, axes = mean_dtype(tile, None), axes_of(tile, dim)
    wide = in_dtype(tile, working_dtype(result))
    if builtins.any(is_constant(tile.shape[axis], 0) for axis in axes):
        return full(reductions.sum(wide, dim, keepdim).shape, -math.inf, result)
    top = _shift(wide, dim)
    total = log(reductions.sum(exp(wide - top), dim, keepdim))
    return in_dtype(total + (top if keepdim else squeeze(top, axes)), result)
