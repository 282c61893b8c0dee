"""Running sums and products."""

from fractile._language import networks
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.keywords import numpy_keywords
from fractile._language.reductions import total_dtypes
from fractile._language.shapes import flattened
from fractile._language.tile import Tile, as_tile


def _scan(function: str, x: Tile, dim: int | None, dtype: object) -> Tile:
    tile, axis = flattened(x, dim)
    working, result = total_dtypes(tile, dtype)
    scan = networks.scan if backend().target_kind == "cube" else backend().scan
    return in_dtype(scan(function, in_dtype(tile, working), axis), result)


@numpy_keywords
def cumsum(x: object, dim: int | None = None, dtype: object = None) -> Tile:
    """The running sums along an axis, or of all the elements, in the dtypes of ``ft.sum``."""
    return _scan("add", as_tile(x, "the operand of ft.cumsum"), dim, dtype)


@numpy_keywords
def cumprod(x: object, dim: int | None = None, dtype: object = None) -> Tile:
    """The running products, as ``ft.cumsum`` has the sums."""
    return _scan("mul", as_tile(x, "the operand of ft.cumprod"), dim, dtype)
