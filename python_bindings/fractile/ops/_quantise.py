"""The quantisation ops, as docs/quantisation.md defines them."""

from collections.abc import Mapping
from typing import Annotated, Any

import fractile as ft
from fractile._language.index import Size, require
from fractile._language.sizes import as_axis, as_size, is_constant, is_one
from fractile._language.tile import Tile, show
from fractile._types.annotations import Variation
from fractile._types.dtypes import DataType, is_float, name_of
from fractile._types.errors import OperandError
from fractile.ops._define import ANY, Input, Optional, op, require_shape
from fractile.ops._images import image_like, is_channels_last
from fractile.ops._scale_words import is_marked, offset_of, scale_of, shift_of

_FLOATS = (ft.DT_FP16, ft.DT_FP32, ft.DT_BF16, ft.DT_FP64)

_Half = Annotated[Any, ft.Tensor | ft.Scalar(ft.DT_FP16)]
_Scale = Annotated[Any, ft.Tensor | ft.Scalar]

_WORDS = (ft.DT_UINT64, ft.DT_INT64)
_ROUNDINGS = {"Round": ft.round, "Floor": ft.floor, "Ceil": ft.ceil, "Trunc": ft.trunc}


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    """The first axis varies, unless it holds the channels."""
    rank = ranks.get("x", 0)
    varies = rank > 1 and values["axis"] not in (0, -rank)
    variation = ((ANY if varies else None), *[None] * (rank - 1)) if rank else None
    return {"x": variation, "x1": variation if "dual_output" in values else None}


def _require_dtype(name: str, tile: Tile, *dtypes: DataType, remedy: str = "") -> None:
    if tile.dtype not in dtypes:
        wanted = " or ".join(map(name_of, dtypes))
        raise OperandError._at(f"'{name}' must hold {wanted}, not {name_of(tile.dtype)}", remedy)


def _without_blocks(values: Tile, channels: Size) -> Tile:
    """Those of a raw ``[1, C1, 1, 1, C0]`` array, less its padding; any others as they are."""
    if values.ndim != 5 or not isinstance(channels, int):
        return values
    one, blocks, height, width, c0 = values.shape
    is_raw = all(map(is_one, (one, height, width))) and isinstance(c0, int) and c0 > 1
    return (
        ft.reshape(values, (-1,))[:channels]
        if is_raw and is_constant(blocks, -(-channels // c0))
        else values
    )


def _per_channel(name: str, value: Any, x: Tile, axis: int) -> Tile:
    """One value for all or one for each channel, shaped to broadcast against ``x``."""
    tile = value if isinstance(value, Tile) else ft.full((), value)
    if x.format in (ft.Format.ND, ft.Format.FRACTAL_Z):
        axis = as_axis(axis, max(x.ndim, 1))
    else:
        axis = 1 if x.format is ft.Format.NC1HWC0 else x.ndim - 1
        tile = _without_blocks(tile, x.shape[axis])
    vector = tile[(*(0 if is_one(size) else slice(None) for size in tile.shape), ...)]
    if vector.ndim == 0:
        return vector
    channels = x.shape[axis] if x.ndim else 1
    is_known = isinstance(channels, int) and isinstance(vector.shape[0], int)
    if vector.ndim > 1 or (is_known and vector.shape[0] != channels):
        raise OperandError._at(
            f"'{name}' has shape {show(tile.shape)}, but must have one element, or one for each "
            f"of the {show((channels,))[1:-1]} channels of {show(x.shape)}"
        )
    require_shape(name, vector.shape, (channels,))
    return vector[(slice(None), *[None] * (x.ndim - 1 - axis))]


def _require_mark(name: str, number: Tile, wanted: bool, message: str) -> None:
    marked = as_size(ft.cast(is_marked(number), ft.DT_INT8), name)
    require(marked == int(wanted), f"'{name}' {message}", 0, fault="shape")


def _words(scale: Any, x: Tile, axis: int) -> Tile:
    words = _per_channel("scale", scale, x, axis)
    _require_dtype("scale", words, *_WORDS, remedy="Make the words with ft.ops.pack_scale.")
    if not isinstance(scale, Tile) or scale._is_number:
        _require_mark("scale", words, True, "is a plain integer, not a word from pack_scale")
    return words


def _like(x: Tile, y: Tile) -> Tile:
    """``y`` in the format of ``x``."""
    if x.format is ft.Format.ND and not is_channels_last(x):
        return y
    stored = image_like(x, x.shape, y.dtype)
    stored[...] = y
    return stored


def _half(x: object) -> Tile:
    return ft.cast(x, ft.DT_FP16)


def _saturated(x: Tile) -> Tile:
    return ft.cast(ft.clip(x, -(2**15), 2**15 - 1), ft.DT_INT16)


def _requantised(x: Tile, words: Tile, relu: bool) -> Tile:
    y = ft.cast(x, ft.DT_FP32) * scale_of(words)
    offset = ft.cast(offset_of(words), ft.DT_FP32)
    return ft.cast(ft.round(ft.relu(y) if relu else y) + offset, ft.DT_INT8)


@op(_axes)
def quant(
    x: Input,
    scale: _Half,
    offset: _Half = 0.0,
    *,
    sqrt_mode: bool = False,
    round_mode: str = "Round",
    axis: int = -1,
) -> Tile:
    """``x * scale + offset`` as int8, with each step rounded to fp16."""
    _require_dtype("x", x, *_FLOATS)
    if not isinstance(round_mode, str) or round_mode not in _ROUNDINGS:
        raise OperandError._at(
            f"round_mode={round_mode!r} is not a mode", f"Use {', '.join(map(repr, _ROUNDINGS))}."
        )
    factor, shift = _per_channel("scale", scale, x, axis), _per_channel("offset", offset, x, axis)
    _require_dtype("scale", factor, *_FLOATS)
    y = _half(_half(x) * _half(factor))
    if sqrt_mode:
        y = _half(y * _half(factor))
    y = _half(y + _half(shift))
    return _like(x, ft.cast(_ROUNDINGS[round_mode](y), ft.DT_INT8))


@op(_axes)
def dequant(
    x: Input, scale: _Scale, *, sqrt_mode: bool = False, relu: bool = False, axis: int = -1
) -> Tile:
    """int32 times a float scale or a scale word, as fp16."""
    _require_dtype("x", x, ft.DT_INT32)
    factor = _per_channel("scale", scale, x, axis)
    _require_dtype("scale", factor, *_FLOATS, *_WORDS)
    if is_float(factor.dtype):
        factor = ft.cast(factor, ft.DT_FP32)
    elif not isinstance(scale, Tile) or scale._is_number:
        # An integer may be one word out of an array, or just a whole scale.
        if sqrt_mode:
            _require_mark("scale", factor, False, "is a word, which sqrt_mode cannot take")
        factor = ft.where(is_marked(factor), scale_of(factor), ft.cast(factor, ft.DT_FP32))
    elif sqrt_mode:
        raise OperandError._at("sqrt_mode needs a float 'scale', not scale words")
    else:
        factor = scale_of(factor)
    y = ft.cast(x, ft.DT_FP32) * factor
    if sqrt_mode:
        y = ft.cast(_half(y), ft.DT_FP32) * factor
    return _like(x, _half(ft.relu(y) if relu else y))


@op(_axes)
def requant(x: Input, scale: _Scale, *, relu: bool = False, axis: int = -1) -> Tile:
    """int32 times a word's scale, rounded, plus its offset, as int8."""
    _require_dtype("x", x, ft.DT_INT32)
    return _like(x, _requantised(x, _words(scale, x, axis), relu))


@op(_axes)
def dequant_s16(
    x: Input, scale: _Scale, x1: Optional = None, *, relu: bool = False, axis: int = -1
) -> Tile:
    """int32 shifted right as a word says, plus a bias ``x1`` for each channel, as int16."""
    _require_dtype("x", x, ft.DT_INT32)
    y = _saturated(x >> shift_of(_words(scale, x, axis)))
    if relu:
        y = ft.relu(y)
    if x1 is not None:
        _require_dtype("x1", x1, ft.DT_INT16)
        y = _saturated(ft.cast(y, ft.DT_INT32) + _per_channel("x1", x1, x, axis))
    return _like(x, y)


@op(_axes)
def requant_s16(
    x: Input,
    scale: _Scale,
    x1: Optional = None,
    *,
    relu: bool = False,
    dual_output: bool = False,
    axis: int = -1,
) -> Tile | tuple[Tile, Tile]:
    """``requant`` of the int16 sum ``x + x1``. ``dual_output`` also gives that sum."""
    _require_dtype("x", x, ft.DT_INT16)
    total = +x
    if x1 is not None:
        _require_dtype("x1", x1, ft.DT_INT16)
        require_shape("x1", x1.shape, x.shape)
        total = _saturated(ft.cast(x, ft.DT_INT32) + x1)
    if relu:
        total = ft.relu(total)
    y = _like(x, _requantised(total, _words(scale, x, axis), relu=False))
    return (y, _like(x, total)) if dual_output else y
