"""How the tile dialect spells values, types and numbers."""

import numpy as np

from fractile._language.tile import Shape, Tile
from fractile._trace.builder import current_trace
from fractile._trace.indices import emit_index
from fractile._types.dtypes import DataType, ir_type, is_float, is_unsigned
from fractile._types.halves import to_storage


def name_in_ir(tile: Tile) -> str:
    return current_trace("a tile").use(tile._value)


def tile_type(shape: Shape, dtype: DataType) -> str:
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"<{sizes}{ir_type(dtype)}>"


def type_in_ir(tile: Tile) -> str:
    return tile_type(tile.shape, tile.dtype)


def dynamic_sizes(shape: Shape) -> str:
    """The operands that give the ``?`` sizes, in brackets if there are any."""
    sizes = ", ".join(emit_index(size) for size in shape if not isinstance(size, int))
    return sizes and f" [{sizes}]"


def scalar_type(dtype: DataType) -> str:
    """A scalar integer is signless, as in ``arith``."""
    return ir_type(dtype).removeprefix("u")


def constant(number: float, dtype: DataType) -> str:
    """Floats are spelled by their bits."""
    if not is_float(dtype):
        return f"arith.constant {int(number)} : {scalar_type(dtype)}"
    stored = to_storage(np.array(number), dtype)
    return f"arith.constant {hex(stored.view(f'u{stored.itemsize}'))} : {scalar_type(dtype)}"


def application(function: str, operands: list[tuple[str, DataType]], result: DataType) -> str:
    """A ``tile.apply`` of named scalars."""
    signed_by = result if is_float(operands[-1][1]) else operands[-1][1]
    sign = "unsigned " if is_unsigned(signed_by) else ""
    names = ", ".join(name for name, _ in operands)
    types = ", ".join(scalar_type(dtype) for _, dtype in operands)
    return f"tile.apply {sign}{function} {names} : ({types}) -> {scalar_type(result)}"
