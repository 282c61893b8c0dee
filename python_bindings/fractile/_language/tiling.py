"""The tiling and the placement that a kernel asks for."""

import numbers
from collections.abc import Iterable

from fractile._language.backend import backend
from fractile._language.tile import Tile
from fractile._types.errors import OperandError

_LARGEST = 2**31
_BUFFERS = ("L1", "L0C", "UB", "GM")


def _sizes(values: Iterable[object], what: str) -> list[int]:
    sizes = []
    for size in values:
        if not isinstance(size, numbers.Integral) or not 0 < int(size) < _LARGEST:
            raise OperandError._at(
                f"{what}: a tile size is a positive compile-time integer, not {size!r}"
            )
        sizes.append(int(size))
    return sizes


def set_cube_tile_shapes(
    m: Iterable[int], k: Iterable[int], n: Iterable[int], enable_split_k: bool = False
) -> None:
    """Sets ``[L0 size, L1 size]`` along each axis of the matmuls that follow.

    It is binding on the cube, and a hint on the CPU, which blocks for its own caches.
    """
    active = backend("ft.set_cube_tile_shapes")
    fields = []
    for name, pair in (("m", m), ("k", k), ("n", n)):
        sizes = _sizes(pair, name) if isinstance(pair, Iterable) else []
        if len(sizes) != 2:
            raise OperandError._at(f"{name} must be [L0 size, L1 size], not {pair!r}")
        fields.append(f"{name} = {sizes}")
    fields.append(f"split_k = {'true' if enable_split_k else 'false'}")
    active.tiling = active.tiling | {"cube_tiles": f"#tile.cube_tiles<{', '.join(fields)}>"}


def set_vec_tile_shapes(*sizes: int) -> None:
    """Sets the tile of the vector ops that follow, along their last axes.

    It is binding on the cube, and a hint on the CPU.
    """
    active = backend("ft.set_vec_tile_shapes")
    if not sizes:
        raise OperandError._at("set_vec_tile_shapes needs at least one size")
    listed = ", ".join(map(str, _sizes(sizes, "set_vec_tile_shapes")))
    active.tiling = active.tiling | {"vec_tiles": f"array<i64: {listed}>"}


def place(x: Tile, buffer: str) -> Tile:
    """Gives ``x``, which passes to its users through "L1", "L0C", "UB" or "GM".

    It is binding on the cube, where the compiler chooses the slices. Other targets ignore it.
    """
    active = backend("ft.place")
    if not isinstance(x, Tile):
        raise OperandError._at(f"ft.place takes a tile, not {type(x).__name__}")
    if not isinstance(buffer, str) or buffer not in _BUFFERS:
        raise OperandError._at(f"a buffer is 'L1', 'L0C', 'UB' or 'GM', not {buffer!r}")
    active.place(x, buffer)
    return x
