"""The cache's folders, and how a file in them is published."""

import contextlib
import logging
import os
import stat
from pathlib import Path

log = logging.getLogger("fractile")

_reported: set[str] = set()


def warn_once(message: str) -> None:
    """For trouble with the cache, which never stops a kernel."""
    if message not in _reported:
        _reported.add(message)
        log.warning("fractile: %s", message)


def cache_root() -> Path:
    if chosen := os.environ.get("FRACTILE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fractile")


def private_folder(name: str, create: bool = False) -> Path:
    """A folder of the cache. It raises ``OSError`` if another user could write to it, since what
    it holds gets run."""
    folder = cache_root() / name
    if create:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"{folder} is not private to this user")
    return folder


def read_file(path: Path) -> bytes:
    """Raises ``OSError`` for a pipe or a device, which could block for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(f"{path} is not a file")
    return path.read_bytes()


def publish(path: Path, data: bytes, *, durable: bool = False, mode: int = 0o600) -> None:
    """Replaces the file at once, so that a reader or a crash sees the old one or the new."""
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
