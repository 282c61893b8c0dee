"""What a library says about itself. docs/deploying.md has the format."""

import hashlib
import json
import struct
from typing import Any, NamedTuple

from fractile import _core

_MARK = b"fractile manifest\n"
_ELF = b"\x7fELF"
_LOADED = 1  # PT_LOAD
# What stands for the checksum while it is computed.
_BLANK = "0" * 64


class Manifest(NamedTuple):
    name: str
    target: str
    architecture: str
    tile: str
    explanation: str
    defaults: dict[str, Any]
    # Only a model's library has this, and it has no `tile` text.
    model: dict[str, Any] | None = None

    def to_bytes(self) -> bytes:
        """The library that holds these still has to be sealed."""
        fields = {"abi": _core.ABI_VERSION, "checksum": _BLANK, **self._asdict()}
        if self.model is None:
            del fields["model"]
        return _MARK + json.dumps(fields).encode()

    @classmethod
    def find(cls, library: bytes) -> "Manifest":
        """Raises ``ValueError`` for a file that is not safe to hand to the system's loader."""
        if not is_library(library):
            raise ValueError("it is not a library that Fractile exported, or it is damaged")
        # The section headers come last. Mapping a file that ends early is a bus error.
        start, size, count = struct.unpack_from("<40xQ10xHH", library.ljust(64))
        if start + size * count > len(library):
            raise ValueError("it is cut short")
        try:
            fields = json.loads(_split(library)[1].partition(b"\0")[0])
            abi = fields.pop("abi")
        except (ValueError, KeyError):
            raise ValueError("its manifest is damaged") from None
        if abi != _core.ABI_VERSION:
            raise ValueError(f"it has ABI {abi}, from a later release of Fractile, or is damaged")
        # The first libraries have no checksum, and exactly these fields. One whose checksum is
        # damaged beyond recognition must not pass for such a one.
        if fields.keys() != set(cls._fields) - {"model"}:
            checksum = str(fields.get("checksum"))
            if _digest(_with_checksum(library, checksum, _BLANK)) != checksum:
                raise ValueError("it is damaged, or was edited; export it again")
        return cls(*(fields.get(name) for name in cls._fields))


def is_library(data: bytes) -> bool:
    """Whether it is an export, damaged or not. A program that embeds one has two ELF headers."""
    at = data.find(_MARK + b"{")
    return data.startswith(_ELF) and at > 0 and data.find(_ELF + b"\2\1\1", 1, at) < 0


def seal(library: bytes) -> bytes:
    return _with_checksum(library, _BLANK, _digest(library))


def _split(library: bytes) -> tuple[bytes, bytes]:
    """At the start of the manifest's JSON."""
    at = library.index(_MARK + b"{") + len(_MARK)
    return library[:at], library[at:]


def _with_checksum(library: bytes, old: str, new: str) -> bytes:
    before, after = _split(library)
    return before + after.replace(old.encode(), new.encode(), 1)


def _digest(library: bytes) -> str:
    """Of all that the system's loader reads. The rest is about sections, which `strip` changes."""
    image = bytearray(library)
    image[40:48], image[58:64] = bytes(8), bytes(6)
    start, count = struct.unpack_from("<32xQ16xH", image)
    segment = struct.Struct("<I4xQ16xQ16x")
    table = image[start : start + count * segment.size]
    digest = hashlib.sha256(image[:64] + table)
    if len(table) == count * segment.size:
        for kind, offset, size in segment.iter_unpack(table):
            if kind == _LOADED:
                digest.update(image[offset : offset + size])
    return digest.hexdigest()
