"""What a library says about itself. docs/deploying.md has the format."""

import json
import re
import struct
from typing import Any, NamedTuple

from fractile import _core

_MARK = b"fractile manifest\n"


class Manifest(NamedTuple):
    name: str
    target: str
    architecture: str
    tile: str
    explanation: str
    defaults: dict[str, Any]

    def to_bytes(self) -> bytes:
        return _MARK + json.dumps({"abi": _core.ABI_VERSION, **self._asdict()}).encode()

    @classmethod
    def find(cls, library: bytes) -> "Manifest":
        """Raises ``ValueError`` for a file that is not safe to hand to the system's loader."""
        found = re.search(re.escape(_MARK) + rb"(\{[^\0]*)\0", library)
        if not library.startswith(b"\x7fELF") or not found:
            raise ValueError("it is not a library that Fractile exported")
        # The section headers come last. Mapping a file that ends early is a bus error.
        start, size, count = struct.unpack_from("<40xQ10xHH", library.ljust(64))
        if start + size * count > len(library):
            raise ValueError("it is cut short")
        fields = json.loads(found[1])
        if fields.get("abi") != _core.ABI_VERSION:
            raise ValueError(f"it has ABI {fields.get('abi')}, from a later release of Fractile")
        if not fields.keys() >= set(cls._fields):
            raise ValueError("its manifest is damaged")
        return cls(*(fields[name] for name in cls._fields))
