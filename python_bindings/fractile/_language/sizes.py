"""Sizes, axes and shapes, as the ops take them."""

import numbers
from collections.abc import Iterable

from fractile import _core
from fractile._language.backend import backend
from fractile._language.index import Index, Size
from fractile._language.integers import RunTimeInt
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import DataType, is_float
from fractile._types.errors import OperandError

Dims = int | Iterable[int] | None


def is_size(value: object) -> bool:
    if isinstance(value, Tile):
        return value.ndim == 0 and not is_float(value.dtype) and value.dtype is not DataType.DT_BOOL
    return isinstance(value, Index | numbers.Integral)


def as_size(value: object, what: str, saturate: bool = False) -> Size:
    """``saturate`` is for a use to which all huge values are alike."""
    if not is_size(value):
        is_real = isinstance(value, Tile) and is_float(value.dtype)
        raise OperandError._at(
            f"{what} must be an integer, not {value!r}",
            "Divide with `//`, or use ft.cast." if is_real else "",
        )
    if isinstance(value, Tile):
        return backend().index(value, saturate)
    return value if isinstance(value, Index | RunTimeInt) else int(value)  # type: ignore[call-overload]


def as_shape(shape: object, what: str = "a size") -> Shape:
    sizes = shape if isinstance(shape, Iterable) and not is_size(shape) else [shape]
    result = tuple(as_size(size, what) for size in sizes)
    if len(result) > _core.MAX_RANK:
        raise OperandError._at(f"a tile has at most {_core.MAX_RANK} axes, not {len(result)}")
    return result


def as_axis(dim: object, rank: int) -> int:
    if not isinstance(dim, numbers.Integral) or isinstance(dim, bool):
        raise OperandError._at(f"an axis is a compile-time integer, not {dim!r}")
    if not -rank <= int(dim) < rank:
        raise OperandError._at(f"axis {dim} is out of range for a tile of {rank} axes")
    return int(dim) % rank


def as_axes(dims: int | Iterable[int], rank: int) -> list[int]:
    axes = [as_axis(each, rank) for each in (dims if isinstance(dims, Iterable) else [dims])]
    if len(set(axes)) < len(axes):
        raise OperandError._at(f"dim={dims!r} names an axis twice")
    return axes


def is_constant(size: Size, number: int) -> bool:
    return type(size) is int and size == number


def is_one(size: Size) -> bool:
    return is_constant(size, 1)


def is_whole_axis(entry: object) -> bool:
    """Whether a checked entry of a subscript is `:`."""
    return isinstance(entry, slice) and entry.start is entry.stop is None and entry.step == 1


def differ(a: Size, b: Size) -> bool:
    """Whether the sizes are unequal for sure. Others are compared at run time."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def can_broadcast(source: Shape, shape: Shape) -> bool:
    """Leading axes of size 1 may be dropped, as in an assignment."""
    extra = max(len(source) - len(shape), 0)
    pairs = zip(reversed(source), reversed(shape), strict=False)
    return all(map(is_one, source[:extra])) and all(is_one(a) or not differ(a, b) for a, b in pairs)


def broadcast_shapes(*shapes: Shape) -> Shape | None:
    rank = max(map(len, shapes), default=0)
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = [size for size in sizes if not is_one(size)] or [1]
        # A compile-time size says most.
        result.append(min(stretched, key=lambda size: type(size) is not int))
    return tuple(result) if all(can_broadcast(shape, tuple(result)) for shape in shapes) else None
