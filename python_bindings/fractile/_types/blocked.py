"""Tensors stored in blocks."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

from fractile import _core
from fractile._types.autograd import link
from fractile._types.dtypes import DataType
from fractile._types.errors import ArgumentError
from fractile._types.storage import (
    FRACTAL_ROWS,
    MATRIX_FORMATS,
    Array,
    Format,
    FractalImage,
    PanelFilter,
    Storage,
    WordPanels,
    takes_rank,
    usual_c0,
)
from fractile._types.tensors import describe, from_bits, is_torch

_T = TypeVar("_T")

_WIDEST_BLOCK = 4096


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
        names = dict.fromkeys(MATRIX_FORMATS, "matrices")
        names[Format.FRACTAL_Z] = "[Co, Ci, Kh, Kw] filters"
        what = names.get(format, "[N, C, H, W] images")
        raise ArgumentError._at(
            f"{format.name} holds {what}, and the shape {list(shape)} is not one"
        )


def _find_storage(format: Format, shape: tuple[int, ...], stored: tuple[int, ...]) -> Storage:
    _require_shape(format, shape)
    c0 = max(stored[-1:], default=0) or 1
    options = [Storage.blocked(format, len(shape), c0, rows) for rows in (FRACTAL_ROWS, 1)]
    by_shape = {option.shape_for(shape): option for option in options}
    if format is Format.NC1HWC0:
        fractals = FractalImage(*options[0])
        by_shape.setdefault(fractals.shape_for(shape), fractals)
    if format is Format.NZ and len(stored) > 3 and c0 in (2, 4) and stored[-2] >= 16:
        words = WordPanels.of(len(shape), stored[-2], c0)
        by_shape.setdefault(words.shape_for(shape), words)
    if format is Format.FRACTAL_Z and len(stored) == 5:
        panels = PanelFilter.of_width(c0)
        by_shape[panels.shape_for(shape)] = panels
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

    # Tells apart the tensors of one layout that a kernel reads in different ways.
    _tag = 0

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
        if isinstance(self._storage, FractalImage) and self._stored[2] > 1:
            strides = _core.view_bits(data).strides
            if strides[2] != FRACTAL_ROWS * strides[3] and 0 not in self._stored:
                raise ArgumentError._at(
                    "an image's fractals of pixels must follow each other in 'data'",
                    "Pass a contiguous copy.",
                )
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


def read_bits(name: str, x: Any) -> tuple[Array, DataType, bool]:
    """The bits by logical index, the dtype, and whether the memory is torch's."""
    if getattr(x, "_tag", 0):
        raise ArgumentError._at(f"'{name}' is quantised already", f"Use {name}.dequantize().")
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


def format_cast(x: Any, format: int, c0: int | None = None, pad_rows: bool = True) -> Any:
    """A copy of ``x`` in ``format``: an ``ft.Blocked``, or a plain array for ``ND``.

    ``c0`` is the block along the channels, by default that of the dtype. ``pad_rows=False``
    leaves M of NZ unpadded.
    """
    wanted = _as_format(format)
    if c0 is not None and (wanted is Format.ND or not _is_block(c0)):
        why = "ND has no blocks" if wanted is Format.ND else f"it is from 1 to {_WIDEST_BLOCK}"
        raise ArgumentError._at(f"c0 cannot be {c0!r}: {why}")
    if not pad_rows and wanted is not Format.NZ:
        raise ArgumentError._at(f"pad_rows=False is for NZ, not for {wanted.name}")
    plain, dtype, as_torch = read_bits("x", x)
    if wanted is Format.ND:
        copy = from_bits(plain if isinstance(x, Blocked) else plain.copy(), dtype, as_torch)
    else:
        _require_shape(wanted, plain.shape)
        width, rows = int(c0 or usual_c0(wanted, dtype)), FRACTAL_ROWS if pad_rows else 1
        copy = to_blocked(plain, Storage.blocked(wanted, plain.ndim, width, rows), dtype, as_torch)
    return _copied("ft.format_cast", x, copy)


def _is_block(c0: object) -> bool:
    is_integer = isinstance(c0, numbers.Integral) and not isinstance(c0, bool)
    return is_integer and 1 <= operator.index(c0) <= _WIDEST_BLOCK  # type: ignore[arg-type]


def prepack(b: Any, *, filter: bool = False) -> Blocked:
    """A snapshot of a ``[..., K, N]`` right operand, or of a convolution's ``[Co, Ci, Kh, Kw]``
    filter, in the panels that this CPU reads fastest."""
    plain, dtype, as_torch = read_bits("b", b)
    if plain.ndim != 4 if filter else plain.ndim < 2:
        shape = "[Co, Ci, Kh, Kw]" if filter else "[..., K, N]"
        raise ArgumentError._at(f"'b' must have shape {shape}, not {list(plain.shape)}")
    width, byte_rows, bf16_rows = _core.panels()
    while width > 16 and plain.shape[0 if filter else -1] <= width // 2:
        width //= 2
    in_word = {
        DataType.DT_INT8: byte_rows,
        DataType.DT_UINT8: byte_rows,
        DataType.DT_BF16: bf16_rows,
    }
    if filter:
        storage: Storage = PanelFilter.of_width(width)
    # The storage of a matrix within one word would have the shape of a fractal.
    elif (rows := in_word.get(dtype, 1)) > 1 and plain.shape[-2] > rows:
        storage = WordPanels.of(plain.ndim, width, rows)
    else:
        storage = Storage.blocked(Format.NZ, plain.ndim, width, rows=1)
    return _copied("ft.prepack", b, to_blocked(plain, storage, dtype, as_torch))
