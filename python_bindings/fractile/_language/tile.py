"""Tiles: what tensors are inside a kernel."""

import abc
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fractile import _core
from fractile._language.backend import active_backend, backend
from fractile._language.index import Size
from fractile._language.operators import Arithmetic
from fractile._types.dtypes import DataType, as_dtype, is_float, name_of, width_of
from fractile._types.errors import CompileError, MemberError, OperandError
from fractile._types.halves import to_storage
from fractile._types.storage import Format

Shape = tuple[Size, ...]

# What stands for the methods of arrays and tensors that users try most.
_INSTEAD = {
    name: spelling
    for names, spelling in {
        "to float half": "x.astype(dtype)",
        "clone contiguous": "x.copy()",
        "view": "x.reshape(shape)",
        "permute": "x.transpose(axes)",
        "split chunk": "ft.split(x, parts, axis)",
        "unsqueeze": "a subscript, as in x[:, None]",
        "sort": "x[...] = ft.sort(x)",
        "nonzero": "ft.where(mask, x, 0), since no shape may depend on values",
    }.items()
    for name in names.split()
}

# A larger array is not checked for changes from call to call.
_MOST_CONSTANT_BYTES = 2**20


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


def _method(name: str, is_spread: bool = False) -> Callable[..., Any]:
    """NumPy's function of that name. If it ``is_spread``, a list may come as several arguments."""

    def method(self: "Tile", /, *args: object, **keywords: object) -> Any:
        # That module needs this one.
        from fractile._language import numpy_calls

        listed = (args,) if is_spread and len(args) > 1 else args
        return numpy_calls.call(name, (self, *listed), keywords)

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
    # Whether it comes from a float64 constant, and has yet to meet a tile.
    _is_weak: bool = False
    # For a view, the backend's value of the tile that it comes from in the end.
    _base: Any = None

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

    @property
    def mT(self) -> "Tile":
        swapped: Tile = self.swapaxes(-1, -2)
        return swapped

    @property
    def size(self) -> Size:
        return math.prod(self._shape)

    sum, mean, max, min, prod = map(_method, ("sum", "mean", "max", "min", "prod"))
    var, std, any, all, clip = map(_method, ("var", "std", "any", "all", "clip"))
    argmax, argmin, argsort = map(_method, ("argmax", "argmin", "argsort"))
    cumsum, cumprod, take, repeat = map(_method, ("cumsum", "cumprod", "take", "repeat"))
    swapaxes, squeeze, ravel, round = map(_method, ("swapaxes", "squeeze", "ravel", "round"))
    astype, copy, dot = map(_method, ("astype", "copy", "dot"))
    reshape, transpose = (_method(name, is_spread=True) for name in ("reshape", "transpose"))

    def flatten(self) -> "Tile":
        flat: Tile = +self.ravel()
        return flat

    def _alias(self, value: Any, shape: Shape) -> "Tile":
        alias = Tile(value, shape, self._dtype, self._format, self._blocks, self._why_read_only)
        alias._is_weak, alias._base = self._is_weak, self._root()
        return alias

    def _root(self) -> Any:
        return self._value if self._base is None else self._base

    def __repr__(self) -> str:
        title = f"tile {name_of(self._dtype)}{show(self._shape)}"
        has_values = hasattr(self._value, "values") and active_backend.get() is not None
        return f"<{title}\n{self._value.values()}>" if has_values else f"<{title}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(backend().peek(self), dtype)

    @classmethod
    def __torch_function__(cls, function: Any, *_: object, **__: object) -> Any:
        # A tensor's operators go on to the tile's own.
        if function.__qualname__.startswith("Tensor"):
            return NotImplemented
        raise CompileError._at(
            f"PyTorch's {function.__name__} cannot run inside a kernel",
            "Use the functions in ft and ft.ops, and pass a layer's weights as arguments. "
            "ft.compile_model compiles PyTorch's own code.",
        )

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
        subscripts.write(self, key, value)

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


class Weights(abc.ABC):
    """A right operand of matmuls that is no tile."""

    @abc.abstractmethod
    def operands(self, x: Tile) -> tuple[Tile, Tile]:
        """Two tiles whose product is ``x @ self``."""

    def refuse(self, what: str) -> NoReturn:
        raise OperandError._at(
            f"an ft.Quantized cannot be {what}",
            "It is the right operand of a matmul, not transposed. q.dequantize() gives its floats.",
        )


def _constant(array: Any, what: str, beside: Iterable[object]) -> Tile:
    """float64 takes the floats of the tile that it meets, and is weak until it meets one."""
    if array.nbytes > _MOST_CONSTANT_BYTES:
        raise OperandError._at(
            f"{what} is an array of {array.nbytes} bytes, too large for a constant",
            "Pass it to the kernel as an argument of its own.",
        )
    active, dtype = backend(what), as_dtype(array.dtype)
    tiles = [x for x in beside if isinstance(x, Tile) and not x._is_number and not x._is_weak]
    is_weak = dtype is DataType.DT_FP64 and not tiles
    if dtype is DataType.DT_FP64 and (tiles or active.target_kind == "cube"):
        floats = [tile.dtype for tile in tiles if is_float(tile.dtype)]
        dtype = max(floats, key=width_of, default=DataType.DT_FP32)
        array = to_storage(array, dtype)
    tile = active.constant(np.asarray(array, array.dtype.newbyteorder("="), "C"), dtype)
    tile._why_read_only, tile._is_weak = "an array that NumPy made", is_weak
    return tile


def as_tile(value: Any, what: str, beside: Iterable[object] = ()) -> Tile:
    """A NumPy array is a constant. ``beside`` are the other operands of the op."""
    if isinstance(value, Tile):
        return value
    if isinstance(value, Weights):
        value.refuse(what)
    if isinstance(value, np.ndarray) and _core.is_tensor(value):
        return _constant(value, what, beside)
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
