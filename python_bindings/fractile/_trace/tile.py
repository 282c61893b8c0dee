"""Tiles: what a kernel's tensors are while it is traced."""

from collections.abc import Iterator
from typing import Any, NoReturn

from fractile import _core
from fractile._blocked import Format
from fractile._dtypes import DataType, ir_type, name_of
from fractile._errors import CompileError, OperandError
from fractile._trace.builder import Value, current_trace
from fractile._trace.index import RunTime, Size
from fractile._values import register_contents

Shape = tuple[Size, ...]


def show(shape: Shape) -> str:
    return f"[{', '.join(str(size) if isinstance(size, int) else '?' for size in shape)}]"


def tile_type(shape: Shape, dtype: DataType) -> str:
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"<{sizes}{ir_type(dtype)}>"


class Tile(RunTime):
    """An array inside a kernel: an argument, a view, or the result of an op."""

    _what = "a tile's data"

    def __init__(
        self,
        value: Value,
        shape: Shape,
        dtype: DataType,
        format: Format = Format.ND,
        writable: bool = True,
    ) -> None:
        self._value = value
        self._shape = shape
        self._dtype = dtype
        self._format = format
        self._writable = writable

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> DataType:
        return self._dtype

    @property
    def format(self) -> Format:
        return self._format

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def T(self) -> "Tile":
        return views.permute(self, list(reversed(range(self.ndim))))

    @property
    def _name(self) -> str:
        return current_trace("a tile").use(self._value)

    @property
    def _type(self) -> str:
        return tile_type(self._shape, self._dtype)

    def __repr__(self) -> str:
        return f"<tile {name_of(self._dtype)}{show(self._shape)}>"

    def __len__(self) -> int:
        if not self._shape:
            raise OperandError._at("a 0-d tile has no length")
        return int(self._shape[0])

    def __iter__(self) -> Iterator["Tile"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: object) -> "Tile":
        view = views.subscript(self, key)
        return moves.snapshot(view) if views.picks_element(self, key) else view

    def __setitem__(self, key: object, value: object) -> None:
        moves.move(value, views.subscript(self, key))

    def move(self, value: object) -> None:
        """Writes ``value`` to all of this tile, as ``t[...] = value`` does."""
        moves.move(value, self)

    def __matmul__(self, other: object) -> "Tile":
        return matmul.matmul(self, other)

    def __rmatmul__(self, other: object) -> "Tile":
        return matmul.matmul(other, self)

    def __imatmul__(self, other: object) -> "Tile":
        self.move(self @ other)
        return self

    def _no_arithmetic(self, *others: object) -> NoReturn:
        raise CompileError._at("tiles have no elementwise arithmetic or comparisons")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _no_arithmetic
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _no_arithmetic
    __eq__ = __ne__ = _no_arithmetic
    __hash__ = object.__hash__


register_contents(Tile, lambda tile: tile._value.name)


def as_tile(value: Any, what: str) -> Tile:
    if isinstance(value, Tile):
        return value
    if not _core.is_tensor(value):
        raise OperandError._at(f"{what} must be a tile, not {value!r}")
    raise OperandError._at(
        f"{what} must be a tile, not {type(value).__name__}",
        "Pass each array to the kernel as an argument of its own.",
    )


# Tile's methods are written in these modules, which need the class first.
from fractile._trace import matmul, moves, views  # noqa: E402
