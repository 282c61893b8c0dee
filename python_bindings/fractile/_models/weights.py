"""The safetensors file beside a model's library.

The package's own writer aligns data to 8 bytes, and kernels read the mapped file by cache lines.
"""

import json
from typing import NamedTuple

from fractile import _core
from fractile._models.plan import Constant
from fractile._types.dtypes import DataType, name_of
from fractile._types.tensors import describe

_HEAD = '{"__metadata__": {"format": "fractile.Model"'
_LINE = 64
_WORDS = {"bfloat": "BF", "float": "F", "uint": "U", "int": "I", "fn": ""}


class Contents(NamedTuple):
    """As in ``runtime/model/Weights.h``."""

    header: bytes
    data_bytes: int
    checksum: int
    offsets: list[int]


def is_weights(data: bytes) -> bool:
    return data.startswith(_HEAD.encode(), 8)


def _dtype_name(dtype: DataType) -> str:
    name = name_of(dtype)
    for word, short in _WORDS.items():
        name = name.replace(word, short)
    return name.upper()


def weights_file(constants: list[Constant]) -> tuple[bytes, Contents]:
    """The format allows no gaps, so the tensors that end within a line come last."""
    arrays = [_core.view_bits(constant.data) for constant in constants]
    order = sorted(
        range(len(arrays)), key=lambda i: (arrays[i].nbytes % _LINE > 0, -arrays[i].itemsize)
    )
    entries: dict[str, object] = {}
    offsets, end = [0] * len(arrays), 0
    for i in order:
        offsets[i], end = end, end + arrays[i].nbytes
        entries[f"{i}:{constants[i].name}"] = {
            "dtype": _dtype_name(describe("a weight", constants[i].data).dtype),
            "shape": arrays[i].shape,
            "data_offsets": [offsets[i], end],
        }
    data = b"".join(arrays[i].reshape(-1).data for i in order)
    checksum = _core.checksum(data)
    notes = {"format": "fractile.Model", "checksum": f"{checksum:016x}"}
    text = json.dumps({"__metadata__": notes, **entries}).encode()
    text += b" " * (-(len(text) + 8) % _LINE)
    header = len(text).to_bytes(8, "little") + text
    return header + data, Contents(header, len(data), checksum, offsets)
