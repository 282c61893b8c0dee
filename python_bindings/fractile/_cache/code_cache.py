"""Compiled code on disk. An entry that is damaged, or from another build, is a miss.

The folder may hold anybody's files. Ours have both the name and the head of an entry.
"""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from fractile._cache.files import (
    DRAFT,
    begins_with,
    plain_files,
    private_folder,
    publish,
    read_file,
)
from fractile._types.logs import warn_once

_FOLDER = "code"
_MARK = b"fractile code "
_HEAD = _MARK + b"1\n"
_DEFAULT_MIB = 256

# Each shard keeps to its share of the limit, so a write lists a few hundred files at most.
_SHARDS = "0123456789abcdef"


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def _header(key: str, data: bytes) -> bytes:
    return _HEAD + hashlib.sha256(key.encode() + data).digest()


def limit_in_bytes() -> int:
    text = os.environ.get("FRACTILE_CACHE_MIB") or str(_DEFAULT_MIB)
    if not text.strip().isdecimal():
        warn_once(f"FRACTILE_CACHE_MIB={text!r} is not a whole number; using {_DEFAULT_MIB}")
        return _DEFAULT_MIB << 20
    return int(text) << 20


def load(key: str) -> bytes | None:
    try:
        path = private_folder(_FOLDER) / key[0] / key
        stored = read_file(path)
    except OSError:
        return None
    size = len(_HEAD) + hashlib.sha256().digest_size
    if stored[:size] != _header(key, stored[size:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return stored[size:]


def store(key: str, data: bytes) -> None:
    if len(data) >= (limit := limit_in_bytes()):
        return
    try:
        folder = private_folder(_FOLDER, create=True)
        (folder / key[0]).mkdir(0o700, exist_ok=True)
        publish(folder / key[0] / key, _header(key, data) + data)
        if not _evict(_entries(folder, key[0]), limit // len(_SHARDS), spare=key):
            _evict(_entries(folder), limit)
    except OSError as error:
        warn_once(f"compiled kernels are not kept on disk: {error.strerror or error}")


class _Entry(NamedTuple):
    last_used: float
    size: int
    path: str


def _entries(folder: Path, shards: str = _SHARDS) -> list[_Entry]:
    """With our drafts. Other processes may be removing them."""
    found = []
    for shard in shards:
        with contextlib.suppress(PermissionError):
            for file in plain_files(folder / shard, f"{shard}[0-9a-f]{{63}}|{DRAFT}"):
                with contextlib.suppress(FileNotFoundError):
                    status = file.stat()
                    if begins_with(file, _MARK):
                        found.append(_Entry(status.st_mtime, status.st_size, file.path))
    return found


def _evict(entries: list[_Entry], limit: int, spare: str = "") -> bool:
    """Removes the least recently used. Gives whether the rest are within the limit."""
    total = sum(entry.size for entry in entries)
    for _, size, path in sorted(entries):
        if total > limit and os.path.basename(path) != spare:
            Path(path).unlink(missing_ok=True)
            total -= size
    return total <= limit


def _all_entries() -> list[_Entry]:
    try:
        return _entries(private_folder(_FOLDER))
    except (FileNotFoundError, NotADirectoryError):
        return []


def sizes() -> list[int]:
    return [entry.size for entry in _all_entries() if not entry.path.endswith(".draft")]


def clear() -> None:
    _evict(_all_entries(), -1)
