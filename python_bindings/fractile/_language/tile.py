"""Tiles: what tensors are inside a kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fractile import _core
from fractile._language.backend import active_backend, backend
from fractile._language.index import Size
from fractile._language.operators import Arithmetic
from fractile._types.dtypes import DataType, name_of
from fractile._types.errors import MemberError, OperandError
from fractile._types.storage import Format

Shape = tuple[Size, ...]

# What stands for the methods of arrays and tensors that users try most.
_INSTEAD = {
    name: spelling
    for names, spelling in {
        "astype to float half": "ft.cast(x, dtype)",
        "copy clone contiguous": "+x, which is a copy",
        "reshape view flatten ravel": "ft.reshape(x, shape)",
        "max": "ft.amax(x, dim)",
        "min": "ft.amin(x, dim)",
        "any": "ft.amax(x != 0, dim)",
        "all": "ft.amin(x != 0, dim)",
        "split chunk": "slices, as in x[..., :half]",
        "squeeze unsqueeze": "a subscript, as in x[:, 0] or x[:, None]",
    }.items()
    for name in names.split()
}


def show(shape: Shape) -> str:
    return f"[{', '.join(str(size) if isinstance(size, int) else '?' for size in shape)}]"


def _in_place(name: str) -> Callable[["Tile", object], "Tile"]:
    def method(self: "Tile", other: object) -> "Tile":
        result: Tile = getattr(self, f"__{name}__")(other)
        if self.ndim == 0 and self._is_computed:
            return result
        self.move(result)
        return self

    return method


@dataclass(eq=False, repr=False, slots=True)
class Tile(Arithmetic):
    """An array inside a kernel: an argument, a view, or the result of an op."""

    # The backend's own.
    _value: Any
    _shape: Shape
    _dtype: DataType
    _format: Format = Format.ND
    # The elements in a block along each axis, for a blocked format.
    _blocks: tuple[int, ...] = ()
    _why_read_only: str = ""
    # Whether it is an `ft.Scalar`, or was computed from numbers alone.
    _is_number: bool = False
    # Without axes, the result of an op is a scalar in NumPy, which `+=` rebinds.
    _is_computed: bool = False
    # Whether it is a condition with a `~` in it; see `as_condition`.
    _is_inverted: bool = False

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
        return backend().permute(self, list(reversed(range(self.ndim))))

    def _alias(self, value: Any, shape: Shape) -> "Tile":
        return Tile(value, shape, self._dtype, self._format, self._blocks, self._why_read_only)

    def __repr__(self) -> str:
        title = f"tile {name_of(self._dtype)}{show(self._shape)}"
        has_values = hasattr(self._value, "values") and active_backend.get() is not None
        return f"<{title}\n{self._value.values()}>" if has_values else f"<{title}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(backend().peek(self), dtype)

    def __bool__(self) -> bool:
        return bool(backend().peek(self))

    def __int__(self) -> int:
        return int(backend().peek(self))

    def __float__(self) -> float:
        return float(backend().peek(self))

    def __index__(self) -> int:
        return int(backend().peek(self).__index__())

    def __copy__(self, memo: object = None) -> Any:
        return +self

    __deepcopy__ = __copy__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        instead = _INSTEAD.get(name, "the functions in ft, such as ft.sum(x) and ft.exp(x)")
        raise MemberError._at(f"a tile has no attribute '{name}'", f"Use {instead}.")

    def __len__(self) -> int:
        if not self._shape:
            raise OperandError._at("a 0-d tile has no length")
        return int(self._shape[0])

    def __iter__(self) -> Iterator["Tile"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: object) -> "Tile":
        return subscripts.read(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        writes.move(value, subscripts.view(self, key))

    def move(self, value: object) -> None:
        """Writes ``value`` to all of this tile, as ``t[...] = value`` does."""
        writes.move(value, self)

    def __matmul__(self, other: object) -> "Tile":
        return matmul.matmul(self, other)

    def __rmatmul__(self, other: object) -> "Tile":
        return matmul.matmul(other, self)

    __iadd__, __isub__, __imul__, __imatmul__ = map(_in_place, ("add", "sub", "mul", "matmul"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("truediv", "floordiv", "mod"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("and", "or", "xor"))
    __ipow__, __ilshift__, __irshift__ = map(_in_place, ("pow", "lshift", "rshift"))
    __hash__ = object.__hash__


# A tile, or a constant that fits the dtype which it is used as.
Operand = Tile | bool | int | float


def as_tile(value: Any, what: str) -> Tile:
    if isinstance(value, Tile):
        return value
    if isinstance(value, list | tuple):
        raise OperandError._at(
            f"{what} must be a tile, not a {type(value).__name__}",
            "Pass it to the kernel as a NumPy array or a torch tensor.",
        )
    if not _core.is_tensor(value):
        raise OperandError._at(f"{what} must be a tile, not {value!r}")
    raise OperandError._at(
        f"{what} must be a tile, not {type(value).__name__}",
        "Pass each array to the kernel as an argument of its own.",
    )


# Tile's methods are written in these modules, which need the class first.
from fractile._language import matmul, subscripts, writes  # noqa: E402
