"""``ft.Quantized`` and ``ft.quantize``."""

import importlib
import json
import numbers
import os
from typing import Any

import numpy as np
import safetensors.numpy

from fractile import _core
from fractile._types.blocked import Blocked, read_bits
from fractile._types.codes import Scheme
from fractile._types.dtypes import DataType, name_of
from fractile._types.errors import ArgumentError
from fractile._types.halves import from_storage, storage_dtype
from fractile._types.storage import Array, Format, Storage
from fractile._types.tensors import from_bits, is_torch

_FORMAT, _VERSION = "fractile.Quantized", "1"

# A row of a panel is one cache line, on every CPU.
_PANEL = 16


def _finite(name: str, value: Any, kinds: str, what: str) -> Array:
    if isinstance(value, numbers.Real):
        value = np.array(value)
    bits, dtype, _ = read_bits(name, value)
    array = from_storage(bits.view(storage_dtype(dtype)), dtype)
    if array.dtype.kind not in kinds:
        raise ArgumentError._at(f"'{name}' must hold {what}, not {name_of(dtype)}")
    if array.dtype.kind == "f" and not (abs(array) <= np.finfo(np.float32).max).all():
        raise ArgumentError._at(f"'{name}' holds a NaN, or a number that is infinite in fp32")
    return array


def _require_options(
    name: str, matrix: Array, bits: object, group: Any, activations: object
) -> None:
    if matrix.ndim < 2 or matrix.size == 0:
        raise ArgumentError._at(
            f"'{name}' must be [..., K, N] and not empty, not {list(matrix.shape)}"
        )
    if not isinstance(bits, numbers.Integral) or bits not in (4, 8):
        raise ArgumentError._at(f"'bits' must be 8 or 4, not {bits!r}")
    if group is not None and (not isinstance(group, numbers.Integral) or int(group) < 1):
        raise ArgumentError._at(f"'group' must be a number of rows from 1, or None, not {group!r}")
    if activations not in (None, "int8"):
        raise ArgumentError._at(f"'activations' must be None or 'int8', not {activations!r}")


def _group_for(depth: int, count: int) -> int:
    """Even groups if there can be, and else those of a power of two."""
    even = -(-depth // max(count, 1))
    return even if even * count == depth else 1 << (even - 1).bit_length()


class Quantized(Blocked):
    """``[..., K, N]`` weights of 8 or 4 bits, which a kernel takes as the right operand of a
    matmul. ``ft.quantize``, ``from_codes`` and ``load`` make one."""

    __slots__ = ("_scheme", "_tag")
    __array_ufunc__ = None

    def __init__(self, data: Any, columns: int, scheme: Scheme) -> None:
        super().__init__(data, (*data.shape[:-3], data.shape[-2], columns), Format.NZ)
        self._scheme, self._tag = scheme, scheme.tag

    @classmethod
    def from_codes(
        cls,
        codes: Any,
        scales: Any,
        zero_points: Any = None,
        *,
        bits: int,
        activations: str | None = None,
        group: int | None = None,
    ) -> "Quantized":
        """The weights ``(codes - zero_points) * scales``, with a row of each for each group.

        Codes are signed or unsigned. Without ``group``, the groups are even if they can be, and
        else a power of two.
        """
        integers, factors = (
            _finite("codes", codes, "iu", "integers"),
            _finite("scales", scales, "f", "floats"),
        )
        _require_options("codes", integers, bits, group, activations)
        zeros = _finite("zero_points", 0 if zero_points is None else zero_points, "iuf", "numbers")
        *batch, depth, columns = integers.shape
        if zeros.size != 1 and zeros.shape != factors.shape:
            raise ArgumentError._at(
                f"'zero_points' must be one number, or have the shape of 'scales', "
                f"{list(factors.shape)}, not {list(zeros.shape)}"
            )
        rows = factors[..., None, :] if factors.ndim == integers.ndim - 1 else factors
        size = min(int(group or _group_for(depth, rows.shape[-2] if rows.ndim > 1 else 1)), depth)
        if rows.shape != (*batch, -(-depth // size), columns):
            raise ArgumentError._at(
                f"'scales' has shape {list(factors.shape)}, which is not a row for each group of "
                f"codes of shape {list(integers.shape)}",
                "It is [..., groups, N]. Give `group` if the groups are uneven.",
            )
        half, least, most = 2 ** (int(bits) - 1), int(integers.min()), int(integers.max())
        lift = half if most < half else 0
        if least + lift < 0 or most >= 2 * half:
            raise ArgumentError._at(f"'codes' holds {least} to {most}, which is not {bits} bits")
        zeros = zeros.astype(np.float32) + lift
        zero = float(zeros.flat[0]) if np.ptp(zeros) == 0 else None
        scheme = Scheme(int(bits), depth, size, zero, activations)
        words = scheme.pack(
            integers.astype(np.uint8) + np.uint8(lift),
            rows,
            zeros.reshape(rows.shape) if zero is None else zeros,
        )
        stored = Storage.blocked(Format.NZ, words.ndim, _PANEL, rows=1).pack(words)
        return cls(from_bits(stored, DataType.DT_INT32, is_torch(codes)), columns, scheme)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self._shape[:-2], self._scheme.depth, self._shape[-1])

    @property
    def dtype(self) -> DataType:
        return DataType.DT_FP32

    @property
    def nbytes(self) -> int:
        return int(self._data.nbytes)

    def __repr__(self) -> str:
        bits, _, group, _, activations = self._scheme
        return f"<ft.Quantized {list(self.shape)}, {bits=}, {group=}, {activations=}>"

    def __rmatmul__(self, x: Any) -> Any:
        return importlib.import_module("fractile.ops").matmul(x, self)

    def _parts(self) -> tuple[Array, Array, Array]:
        return self._scheme.unpack(self._storage.unpack(_core.view_bits(self._data), self._shape))

    def dequantize(self) -> Any:
        """The fp32 array that it stands for."""
        codes, scales, zeros = self._parts()
        levels = self._scheme.grouped(codes) - np.broadcast_to(zeros, scales.shape)[..., None, :]
        weights = np.ascontiguousarray(self._scheme.flat(levels * scales[..., None, :]))
        return from_bits(weights.view(np.uint32), DataType.DT_FP32, is_torch(self._data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors file. Two 4-bit codes of a row share a byte, the first below."""
        codes, scales, zeros = self._parts()
        bits, _, group, _, activations = self._scheme
        if bits == 4:
            odd = codes[..., 1::2]
            codes = codes[..., ::2].copy()
            codes[..., : odd.shape[-1]] |= odd << 4
        arrays = {"codes": codes, "scales": scales, "zero_points": zeros}
        options = json.dumps({"bits": bits, "group": group, "activations": activations})
        try:
            safetensors.numpy.save_file(
                {name: np.ascontiguousarray(array) for name, array in arrays.items()},
                path,
                {"format": _FORMAT, "version": _VERSION, "options": options},
            )
        except safetensors.SafetensorError as error:
            raise ArgumentError._at(f"cannot write {os.fspath(path)!r}: {error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Quantized":
        """What ``save`` wrote, on any CPU."""
        try:
            with safetensors.safe_open(path, "numpy") as file:
                notes = file.metadata() or {}
                if notes.get("format") != _FORMAT:
                    raise ValueError("ft.Quantized.save did not write it")
                if notes["version"] != _VERSION:
                    raise ValueError(f"its version, {notes['version']}, is of a later Fractile")
                codes, scales, zeros = map(file.get_tensor, ("codes", "scales", "zero_points"))
            options = json.loads(notes["options"])
            if options["bits"] == 4:
                codes = np.stack([codes & 15, codes >> 4], -1).reshape(*codes.shape[:-1], -1)
            return cls.from_codes(codes[..., : scales.shape[-1]], scales, zeros, **options)
        except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
            raise ArgumentError._at(f"cannot load {os.fspath(path)!r}: {error}") from None


def quantize(
    w: Any, bits: int = 8, group: int | None = None, activations: str | None = None
) -> Quantized:
    """``[..., K, N]`` floats, rounded to nearest with a scale for each column and ``group`` rows.

    With 8 bits the scale is the greatest magnitude over 127, and with 4 the signed extreme over
    -8. ``activations="int8"`` has a matmul round its left operand too, group by group.
    """
    weights = _finite("w", w, "f", "floats").astype(np.float32, copy=False)
    _require_options("w", weights, bits, group, activations)
    depth = weights.shape[-2]
    scheme = Scheme(bits, depth, min(int(group or depth), depth), 0, activations)
    groups = scheme.grouped(weights)
    extremes = np.take_along_axis(groups, abs(groups).argmax(-2, keepdims=True), -2)
    scales = abs(extremes) / np.float32(127) if bits == 8 else extremes / np.float32(-8)
    levels = np.rint(groups / np.where(scales == 0, np.inf, scales))
    codes = scheme.flat(levels.clip(*((-127, 127) if bits == 8 else (-8, 7))).astype(np.int8))
    return Quantized.from_codes(
        from_bits(codes.view(np.uint8), DataType.DT_INT8, is_torch(w)),
        scales[..., 0, :],
        bits=bits,
        activations=activations,
        group=scheme.group,
    )
