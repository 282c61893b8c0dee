"""Arithmetic on shapes whose sizes may be expressions."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import sympy
from torch.utils._sympy import functions

from fractile._torch.graph.nodes import Shape, Size, UnsupportedError

# A float with so few binary places multiplies any size exactly.
_FINEST = 1024


def is_static(sizes: Iterable[Size]) -> bool:
    return all(isinstance(size, int) for size in sizes)


def plain(size: Any) -> Size:
    """An int wherever it can be, and else in a form that equal sizes share."""
    return size if isinstance(size, int) else _expanded(size)


@functools.lru_cache(4096)
def _expanded(size: Any) -> Size:
    size = sympy.expand(size)
    return int(size) if size.is_Integer else size


def product(sizes: Iterable[Size]) -> Size:
    return plain(math.prod(sizes))


def _fraction(real: Any) -> Any:
    if isinstance(real, sympy.Float):
        if (exact := sympy.Rational(float(real))).q > _FINEST:
            raise UnsupportedError(f"a dynamic size is multiplied by {real}, and rounded")
        return exact
    if isinstance(real, functions.ToFloat):
        return from_torch(real.args[0])
    if isinstance(real, functions.IntTrueDiv | functions.FloatTrueDiv):
        return _fraction(real.args[0]) / _fraction(real.args[1])
    return real.func(*map(_fraction, real.args)) if real.is_Add or real.is_Mul else from_torch(real)


@functools.lru_cache(4096)
def from_torch(size: Any) -> Any:
    """PyTorch's expression, with integer arithmetic in place of the rounding of floats."""
    if isinstance(size, functions.TruncToInt | functions.FloorToInt | functions.CeilToInt):
        above, below = sympy.together(_fraction(size.args[0])).as_numer_denom()
        sign = -1 if isinstance(size, functions.CeilToInt) else 1
        return sign * functions.FloorDiv(sign * above, below)
    return size.func(*map(from_torch, size.args)) if size.args else size


def row_major(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in columns)


def counted_from_front(index: Size, size: Size) -> Size:
    if isinstance(index, int):
        return plain(index + size) if index < 0 else index
    return plain(sympy.Piecewise((index + size, index < 0), (index, True)))


def _divides(a: Size, b: Size) -> bool:
    if is_static((a, b)):
        return bool(a and b % a == 0)
    return bool(sympy.cancel(sympy.sympify(b) / a).as_numer_denom()[1] == 1)


@functools.lru_cache(4096)
def runs_of(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes that a reshape turns into each other, less those of size 1."""
    left, right = ([axis for axis, size in enumerate(own) if size != 1] for own in (before, after))
    runs: list[tuple[list[int], list[int]]] = []
    a = b = 1
    while left or right:
        if a == b and (not runs or (left and right)):
            runs.append(([], []))
            a = b = 1
        if left and (not right or _divides(a, b)):
            runs[-1][0].append(left.pop(0))
            a = plain(a * before[runs[-1][0][-1]])
        else:
            runs[-1][1].append(right.pop(0))
            b = plain(b * after[runs[-1][1][-1]])
    return runs


def reshaped_alike(own: Shape, before: Shape, after: Shape) -> Shape | None:
    """``own`` broadcasts to ``before``. This is the shape that does the same to ``after``."""
    shape = [1] * len(after)
    for old, new in runs_of(before, after):
        if all(own[axis] != 1 for axis in old):
            for axis in new:
                shape[axis] = after[axis]
        elif any(own[axis] != 1 for axis in old):
            return None
    return tuple(shape)


def same_axis(axis: int, before: Shape, after: Shape) -> int | None:
    """Where an axis is after a reshape, if that leaves it whole."""
    runs = runs_of(before, after)
    return next((new[0] for old, new in runs if old == [axis] and len(new) == 1), None)


def with_size(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
