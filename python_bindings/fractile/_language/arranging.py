"""The shape ops that are written with slices and concatenations."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fractile._language import index
from fractile._language.creation import as_diagonal, diagonals, full
from fractile._language.elementwise import in_dtype
from fractile._language.functions import where
from fractile._language.index import Size, require
from fractile._language.keywords import numpy_keywords
from fractile._language.shapes import along, broadcast_to, concatenate, flattened, reshape
from fractile._language.sizes import Dims, as_axes, as_axis, as_size, differ, is_constant, is_size
from fractile._language.subscripts import refuse_open_shape
from fractile._language.tile import Tile, as_tile, show
from fractile._types.errors import OperandError

_MODES = ("constant", "edge", "reflect")


@numpy_keywords
def split(x: object, indices_or_sections: Any, dim: int = 0) -> list[Tile]:
    """Views of so many equal parts, or of those between the indices."""
    tile = as_tile(x, "the operand of ft.split")
    axis = as_axis(dim, tile.ndim)
    size = tile.shape[axis]
    if isinstance(indices_or_sections, Iterable):
        cuts = list(indices_or_sections)
    else:
        count = as_size(indices_or_sections, "the number of sections")
        if type(count) is not int or count < 1:
            raise OperandError._at("the number of sections is a positive compile-time integer")
        problem = f"an axis of size {{0}} does not split into {count} equal parts"
        if differ(size % count, 0):
            raise OperandError._at(problem.format(size), "Give the indices to cut at.")
        require(size % count == 0, problem, size, fault="shape")
        cuts = [size // count * part for part in range(1, count)]
    return [
        along(tile, axis, slice(*ends)) for ends in zip([None, *cuts], [*cuts, None], strict=True)
    ]


@numpy_keywords
def flip(x: object, dim: Dims = None) -> Tile:
    """The view that runs backwards along those axes, or along all."""
    tile = as_tile(x, "the operand of ft.flip")
    axes = range(tile.ndim) if dim is None else as_axes(dim, tile.ndim)
    return tile[(*(slice(None, None, -1 if axis in axes else 1) for axis in range(tile.ndim)), ...)]


def _listed(value: Any) -> list[Any]:
    return [value] if is_size(value) or not isinstance(value, Iterable) else list(value)


@numpy_keywords
def roll(x: object, shift: Any, dim: Dims = None) -> Tile:
    """A new tile, whose last ``shift`` elements along each axis have come round to the front."""
    tile = as_tile(x, "the operand of ft.roll")
    if dim is None:
        rolled: Tile = +reshape(roll(flattened(tile, None)[0], shift, 0), tile.shape)
        return rolled
    shifts, dims = _listed(shift), _listed(dim)
    if len(shifts) != len(dims) and 1 not in (len(shifts), len(dims)):
        raise OperandError._at(f"there are {len(shifts)} shifts for {len(dims)} axes")
    for number in range(max(len(shifts), len(dims))):
        axis = as_axis(dims[number % len(dims)], tile.ndim)
        cut = -as_size(shifts[number % len(shifts)], "a shift") % index.maximum(tile.shape[axis], 1)
        cut = index.maximum(cut, 0)
        parts = along(tile, axis, slice(cut, None)), along(tile, axis, slice(cut))
        tile = _of_size(concatenate(parts, axis), axis, tile.shape[axis])
    return tile


def _of_size(x: Tile, axis: int, size: Size) -> Any:
    """The same, with a size that its parts only add up to at run time."""
    return (
        x
        if type(x.shape[axis]) is int
        else +reshape(x, (*x.shape[:axis], size, *x.shape[axis + 1 :]))
    )


@numpy_keywords
def repeat(x: object, repeats: Any, dim: int | None = None) -> Tile:
    """A new tile with each element so many times in a row."""
    tile, axis = flattened(as_tile(x, "the operand of ft.repeat"), dim)
    if isinstance(repeats, Tile) and repeats.ndim > 0:
        refuse_open_shape("repeating by a tile of counts")
    before, size, after = tile.shape[:axis], tile.shape[axis], tile.shape[axis + 1 :]
    if not is_size(repeats):
        return along(tile, axis, np.repeat(np.arange(int(size)), repeats))
    count = as_size(repeats, "the number of repeats")
    spread = broadcast_to(along(tile, axis + 1, None), (*before, size, count, *after))
    repeated: Tile = +reshape(spread, (*before, size * count, *after))
    return repeated


def _triangle(x: object, k: object, is_lower: bool) -> Tile:
    tile = as_tile(x, "the operand of ft.tril or ft.triu")
    if tile.ndim == 0:
        raise OperandError._at("a tile without axes has no triangle")
    shape = tile.shape[-2:] if tile.ndim > 1 else tile.shape * 2
    row, column = diagonals(*shape)
    diagonal = row + as_diagonal(k, *shape)
    return where(column <= diagonal if is_lower else column >= diagonal, tile, False)


def tril(x: object, k: object = 0) -> Tile:
    """``x`` with zeros above its ``k``th diagonal."""
    return _triangle(x, k, is_lower=True)


def triu(x: object, k: object = 0) -> Tile:
    """``x`` with zeros below its ``k``th diagonal."""
    return _triangle(x, k, is_lower=False)


def _sides(name: str, value: Any, rank: int) -> list[tuple[Any, Any]]:
    """A value before and after each axis, from one, a pair, or a pair for each."""
    rows = _listed(value)
    pairs = [_listed(row) for row in rows] if isinstance(rows[0], Sequence | np.ndarray) else [rows]
    if len(pairs) not in (1, rank) or any(len(pair) not in (1, 2) for pair in pairs):
        raise OperandError._at(
            f"{name} is one value, (before, after), or such a pair for each of {rank} axes, "
            f"not {value!r}"
        )
    return [(pair[0], pair[-1]) for pair in pairs] * (rank // len(pairs))


def _border(x: Tile, axis: int, width: Size, mode: str, value: object, is_end: bool) -> Tile:
    shape, size = (*x.shape[:axis], width, *x.shape[axis + 1 :]), x.shape[axis]
    if mode == "constant":
        return full(shape, value, x.dtype)
    if mode == "edge":
        return broadcast_to(along(along(x, axis, -1 if is_end else 0), axis, None), shape)
    require(
        width < size,
        "cannot reflect {0} elements of an axis of size {1}",
        width,
        size,
        fault="shape",
    )
    return flip(
        along(x, axis, slice(size - 1 - width, size - 1) if is_end else slice(1, width + 1)), axis
    )


def pad(x: object, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Tile:
    """A new tile with borders: of constants, of the elements at the edge, or of reflections."""
    tile = result = as_tile(x, "the operand of ft.pad")
    if mode not in _MODES:
        raise OperandError._at(f"the mode is one of {', '.join(map(repr, _MODES))}, not {mode!r}")
    values = _sides("constant_values", constant_values, tile.ndim)
    for axis, pair in enumerate(_sides("pad_width", pad_width, tile.ndim)):
        widths, size = [as_size(width, "a width of padding") for width in pair], tile.shape[axis]
        known = [width for width in widths if type(width) is int]
        if min(known, default=0) < 0 or (
            mode != "constant" and is_constant(size, 0) and any(known)
        ):
            raise OperandError._at(
                f"cannot pad axis {axis} of shape {show(tile.shape)} by {tuple(widths)}"
            )
        if mode == "reflect" and type(size) is int and len(known) == 2 and 0 < size <= max(known):
            result = along(result, axis, np.pad(np.arange(size), known, "reflect"))
        elif not all(is_constant(width, 0) for width in widths):
            before, after = (
                [] if is_constant(width, 0) else [_border(result, axis, width, mode, value, is_end)]
                for width, value, is_end in zip(widths, values[axis], (False, True), strict=True)
            )
            result = concatenate([*before, result, *after], axis)
    return +tile if result is tile else in_dtype(result, tile.dtype)
