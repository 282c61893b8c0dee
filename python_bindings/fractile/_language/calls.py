"""What goes into a kernel, and what comes out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fractile import _core
from fractile._language.tile import Shape, Tile
from fractile._types.annotations import Variation
from fractile._types.dtypes import name_of
from fractile._types.errors import CompileError, Place
from fractile._types.storage import Format
from fractile._types.tensors import Description


class Parameter(NamedTuple):
    """A tensor or a run-time scalar."""

    name: str
    tensor: Description
    format: Format = Format.ND
    is_scalar: bool = False
    variation: Variation = None
    # The least and greatest size of each dynamic axis that is compiled for a class of sizes.
    classes: Mapping[int, tuple[int, int | None]] = {}

    def __str__(self) -> str:
        sizes = ", ".join("?" if size == _core.DYNAMIC else str(size) for size in self.tensor.shape)
        return f"{self.name}: {name_of(self.tensor.dtype)}{'' if self.is_scalar else f'[{sizes}]'}"

    @property
    def plan(self) -> Variation | int:
        """What the dispatcher needs to know."""
        return self.tensor.dtype.value if self.is_scalar else self.variation

    def as_tile(self, value: Any, shape: Shape) -> Tile:
        blocks = () if self.format is Format.ND else tuple(a.block for a in self.tensor.axes)
        why = "an ft.Scalar" if self.is_scalar else ""
        tile = Tile(value, shape, self.tensor.dtype, self.format, blocks, why)
        tile._is_number = tile._is_computed = self.is_scalar
        return tile


def results_of(returned: object, place: Place) -> list[Tile]:
    if returned is None:
        return []
    results = []
    for result in returned if isinstance(returned, tuple | list) else [returned]:
        if not isinstance(result, Tile):
            raise CompileError._at(
                f"a kernel returns None, a tile or a tuple of tiles, not {type(result).__name__}",
                "Return the values as a tuple."
                if isinstance(result, Mapping)
                else "ft.full((), x) makes a tile of a number or an index.",
                place,
            )
        results.append(result)
    return results
