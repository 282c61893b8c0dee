"""Results that are stored as an input is."""

import fractile as ft
from fractile._language.backend import backend
from fractile._language.sizes import is_one
from fractile._language.tile import Shape, Tile, show
from fractile._types.dtypes import DataType
from fractile._types.errors import OperandError
from fractile._types.storage import Format, Storage, usual_c0

_CHANNELS_LAST = Storage((0, 2, 3, 1), (1, 1, 1, 1))


def rank_of_image(x: Tile) -> int:
    if not 3 <= x.ndim <= 5:
        raise OperandError._at(
            f"'x' has shape {show(x.shape)}, and must be [N, C] with one, two or three more axes"
        )
    return x.ndim - 2


def is_channels_last(x: Tile) -> bool:
    """An image of one channel or one pixel is taken to be NCHW."""
    if x.ndim != 4 or x.format is not Format.ND or is_one(x.shape[1]):
        return False
    pitches = backend().pitches(x)
    plane = [pitches[axis] for axis in (2, 3) if not is_one(x.shape[axis])]
    return 0 < pitches[1] < min(plane, default=0)


def image_like(x: Tile, shape: Shape, dtype: DataType) -> Tile:
    if x.format is not Format.ND:
        return ft.empty_like(x, shape, dtype)
    return backend().empty(shape, dtype, _CHANNELS_LAST if is_channels_last(x) else None)


def filter_like(x: Tile, shape: Shape, dtype: DataType) -> Tile:
    """A filter in the format that goes with the image ``x``."""
    if x.format is Format.NC1HWC0:
        storage = Storage.blocked(Format.FRACTAL_Z, 4, usual_c0(Format.FRACTAL_Z, dtype))
        return backend().empty(shape, dtype, storage)
    return backend().empty(shape, dtype, _CHANNELS_LAST if is_channels_last(x) else None)
