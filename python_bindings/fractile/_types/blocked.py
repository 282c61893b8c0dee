"""Tensors stored in blocks."""

import operator
from collections.abc import Iterable
from typing import Any, TypeVar

from fractile import _core
from fractile._types.autograd import link
from fractile._types.dtypes import DataType
from fractile._types.errors import ArgumentError
from fractile._types.storage import FRACTAL_ROWS, Array, Format, Storage, takes_rank, usual_c0
from fractile._types.tensors import describe, from_bits, is_torch

_T = TypeVar("_T")


def _as_format(format: Any) -> Format:
    try:
        return Format(format)
    except ValueError:
        known = ", ".join(f"ft.Format.{member.name}" for member in Format)
        raise ArgumentError._at(f"{format!r} is not a format", f"Use one of {known}.") from None


def _require_plain(name: str, value: object) -> None:
    if not _core.is_tensor(value) or isinstance(value, Blocked):
        raise ArgumentError._at(
            f"'{name}' must be a NumPy array or a torch tensor, not {type(value).__name__}"
        )


def _require_shape(format: Format, shape: tuple[int, ...]) -> None:
    if not takes_rank(format, len(shape)) or min(shape) < 0:
        names = {Format.NZ: "matrices", Format.FRACTAL_Z: "[Co, Ci, Kh, Kw] filters"}
        what = names.get(format, "[N, C, H, W] images")
        raise ArgumentError._at(
            f"{format.name} holds {what}, and the shape {list(shape)} is not one"
        )


def _find_storage(format: Format, shape: tuple[int, ...], stored: tuple[int, ...]) -> Storage:
    _require_shape(format, shape)
    c0 = max(stored[-1:], default=0) or 1
    options = [Storage.blocked(format, len(shape), c0, rows) for rows in (FRACTAL_ROWS, 1)]
    by_shape = {option.shape_for(shape): option for option in options}
    if stored not in by_shape:
        raise ArgumentError._at(
            f"{format.name} storage for shape {list(shape)} has shape "
            f"{' or '.join(str(list(each)) for each in by_shape)}, not {list(stored)}",
            "Use ft.format_cast to convert a plain array.",
        )
    return by_shape[stored]


class Blocked:
    """Storage in a blocked layout, which kernels index by its logical ``shape``."""

    __slots__ = ("_axes", "_data", "_shape", "_storage", "_stored")

    def __init__(self, data: Any, shape: Iterable[int], format: int) -> None:
        _require_plain("data", data)
        self._data = data
        try:
            self._shape = tuple(map(operator.index, shape))
        except TypeError:
            raise ArgumentError._at(f"the shape {shape!r} is not a list of sizes") from None
        if _as_format(format) is Format.ND:
            raise ArgumentError._at("ND is not a blocked format", "Pass the array itself.")
        self._stored = describe("data", data).shape
        self._storage = _find_storage(Format(format), self._shape, self._stored)
        # The compiled call reads this, and `_stored`.
        self._axes = [
            (size, *self._storage.locate(self._shape, axis))
            for axis, size in enumerate(self._shape)
        ]

    @property
    def data(self) -> Any:
        return self._data

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def format(self) -> Format:
        return self._storage.format

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    def __repr__(self) -> str:
        return f"ft.Blocked(<{self.dtype}>, {self.shape}, ft.Format.{self.format.name})"


def _read(name: str, x: Any) -> tuple[Array, DataType, bool]:
    """The bits by logical index, the dtype, and whether the memory is torch's."""
    data = x.data if isinstance(x, Blocked) else x
    _require_plain(name, data)
    dtype, bits = describe(name, x).dtype, _core.view_bits(data)
    plain = x._storage.unpack(bits, x.shape) if isinstance(x, Blocked) else bits
    return plain, dtype, is_torch(data)


def to_blocked(bits: Array, storage: Storage, dtype: DataType, as_torch: bool) -> Blocked:
    return Blocked(from_bits(storage.pack(bits), dtype, as_torch), bits.shape, storage.format)


def _copied(name: str, source: object, copy: _T) -> _T:
    link(name, [("x", source, True, False)])(copy)
    return copy


def format_cast(x: Any, format: int) -> Any:
    """A copy of ``x`` in ``format``: an ``ft.Blocked``, or a plain array for ``ND``."""
    return _copied("ft.format_cast", x, _in_format(x, _as_format(format)))


def _in_format(x: Any, format: Format) -> Any:
    plain, dtype, as_torch = _read("x", x)
    if format is Format.ND:
        return from_bits(plain if isinstance(x, Blocked) else plain.copy(), dtype, as_torch)
    _require_shape(format, plain.shape)
    storage = Storage.blocked(format, plain.ndim, usual_c0(format, dtype))
    return to_blocked(plain, storage, dtype, as_torch)


def prepack(b: Any) -> Blocked:
    """A snapshot of a ``[..., K, N]`` right operand, in the panels that this CPU reads fastest."""
    plain, dtype, as_torch = _read("b", b)
    if plain.ndim < 2:
        raise ArgumentError._at(f"'b' must have shape [..., K, N], not {list(plain.shape)}")
    width = _core.panel_width()
    while width > 16 and plain.shape[-1] <= width // 2:
        width //= 2
    storage = Storage.blocked(Format.NZ, plain.ndim, width, rows=1)
    return _copied("ft.prepack", b, to_blocked(plain, storage, dtype, as_torch))
