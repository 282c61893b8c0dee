"""Writes."""

from __future__ import annotations

import numbers

import numpy as np

from fractile._dtypes import DataType, ir_type, is_float, name_of
from fractile._errors import OperandError
from fractile._trace import index, views
from fractile._trace import tile as tiles
from fractile._trace.builder import current_trace


def _scalar_type(dtype: DataType) -> str:
    return ir_type(dtype).removeprefix("u")


def _literal(number: object, dtype: DataType) -> str:
    """The bits of ``number`` as ``dtype``, as MLIR spells them."""
    if is_float(dtype):
        with np.errstate(over="ignore"):
            if dtype is DataType.DT_FP16:
                return hex(np.array(number, np.float16).view(np.uint16))
            bits = int(np.array(number, np.float32).view(np.uint32))
        if dtype is DataType.DT_BF16:
            is_nan = bits & 0x7FFFFFFF > 0x7F800000
            bits = 0x7FC0 if is_nan else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return hex(bits)
    try:
        return str(int(np.array(np.array(number).item(), name_of(dtype))))
    except (OverflowError, ValueError):
        raise OperandError._at(f"{number!r} does not fit {name_of(dtype)}") from None


def _map(inputs: list[tiles.Tile], like: tiles.Tile, body: str, writable: bool) -> tiles.Tile:
    operands = ", ".join(f"{tile._name} : !tile.tile{tile._type}" for tile in inputs)
    sizes = ", ".join(index.emit(size) for size in like.shape if not isinstance(size, int))
    op = f"tile.map({operands}){sizes and f' [{sizes}]'} -> {like._type} {{ {body} }}"
    return tiles.Tile(current_trace("a tile").define(op), like.shape, like.dtype, writable=writable)


def snapshot(element: tiles.Tile) -> tiles.Tile:
    """The value that ``element`` has at this line."""
    scalar = _scalar_type(element.dtype)
    return _map([element], element, f"^bb0(%x: {scalar}): tile.yield %x : {scalar}", False)


def _filled(number: object, like: tiles.Tile) -> tiles.Tile:
    scalar = _scalar_type(like.dtype)
    literal = f"{_literal(number, like.dtype)} : {scalar}"
    return _map([], like, f"%x = arith.constant {literal} tile.yield %x : {scalar}", True)


def move(value: object, dest: tiles.Tile) -> None:
    if not dest._writable:
        raise OperandError._at(
            "this tile is a value read from a tensor, and cannot be written",
            "Assign to the tensor itself: t[i, j] = x.",
        )
    is_number = isinstance(value, numbers.Real | np.generic)
    source = _filled(value, dest) if is_number else tiles.as_tile(value, "the value written")
    if is_float(source.dtype) != is_float(dest.dtype):
        raise OperandError._at(
            f"cannot write {name_of(source.dtype)} to {name_of(dest.dtype)}; a write converts "
            "only within floats or within integers"
        )
    stretched = views.broadcast(source, dest.shape)
    if stretched is None:
        raise OperandError._at(
            f"cannot write shape {tiles.show(source.shape)} to shape {tiles.show(dest.shape)}"
        )
    current_trace("a tile").emit(
        f"tile.move {stretched._name} to {dest._name} : {stretched._type} to {dest._type}"
    )
