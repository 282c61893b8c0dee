"""Compiled code on disk. An entry that is damaged, or from another build, is a miss."""

import contextlib
import hashlib
import os
from pathlib import Path

from fractile._files import private_folder, publish, read_file, warn_once

_FOLDER = "code"
_HEAD = b"fractile code 1\n"
_DEFAULT_MIB = 256

# Each shard keeps to its share of the limit, so a write lists a few hundred files at most.
_SHARDS = 16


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
        if not _evict(folder / key[0], limit // _SHARDS, spare=key):
            _evict(folder, limit)
    except OSError as error:
        warn_once(f"compiled kernels are not kept on disk: {error.strerror or error}")


def _files(folder: Path) -> list[tuple[float, int, Path]]:
    """When each was last used, and its size. Other processes may be removing them."""
    found = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = os.stat(path := Path(parent, name))
                found.append((status.st_mtime, status.st_size, path))
    return found


def _evict(folder: Path, limit: int, spare: str = "") -> bool:
    """Removes the least recently used files. Gives whether the rest are within the limit."""
    files = _files(folder)
    total = sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if total > limit and path.name != spare:
            path.unlink(missing_ok=True)
            total -= size
    return total <= limit


def sizes() -> list[int]:
    try:
        return [size for _, size, _ in _files(private_folder(_FOLDER))]
    except FileNotFoundError:
        return []


def clear() -> None:
    with contextlib.suppress(FileNotFoundError):
        _evict(private_folder(_FOLDER), -1)
