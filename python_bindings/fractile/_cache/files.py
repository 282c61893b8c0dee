"""The cache's folders, and how files are published without harm to any other."""

import contextlib
import errno
import functools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from fractile._types.errors import ArgumentError
from fractile._types.logs import warn_once

# The name of a file that is being written, or whose writer was killed.
DRAFT = r"\.[0-9a-f]{16}\.draft"


def cache_root() -> Path:
    if chosen := os.environ.get("FRACTILE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    try:
        return platformdirs.user_cache_path("fractile")
    except RuntimeError:
        warn_once("this user has no home, so nothing is kept on disk; set FRACTILE_CACHE_DIR")
        return Path(os.devnull)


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


def plain_files(folder: Path, pattern: str) -> Iterator[os.DirEntry[str]]:
    """The regular files in it with such a name. A link is never ours."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if re.fullmatch(pattern, entry.name) and entry.is_file(follow_symlinks=False):
                yield entry


def begins_with(file: os.DirEntry[str], head: bytes) -> bool:
    """A draft may have been left with only a part of its head."""
    try:
        with open(file, "rb", buffering=0) as opened:
            start = opened.read(len(head))
    except OSError:
        return False
    return start == head or (file.name.endswith(".draft") and head.startswith(start))


def replaceable(path: Path, is_export: Callable[[bytes], bool]) -> Path:
    """Where an export to ``path`` goes, which for a link is its target. Raises
    ``FileExistsError`` if that would replace anything but an earlier export."""
    if os.path.lexists(path) and not (path.is_file() and is_export(path.read_bytes())):
        reason = f"{path.name!r} exists and is not an earlier export; move it, or use another name"
        raise FileExistsError(errno.EEXIST, reason)
    return Path(os.path.realpath(path))


PathLike = str | os.PathLike[str]


def as_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
        raise ArgumentError._at(f"a path is needed, not {path!r}")
    return Path(os.fsdecode(path))


class File(NamedTuple):
    path: Path
    data: bytes
    mode: int = 0o600


def publish_together(*files: File, durable: bool = False) -> None:
    """Replaces each at once, so that a reader or a crash sees the old one or the new. If any
    cannot be replaced, all stay as they were."""
    with contextlib.ExitStack() as drafts, contextlib.ExitStack() as undo:

        def draft_of(path: Path) -> Path:
            draft = path.with_name(f".{os.urandom(8).hex()}.draft")
            drafts.callback(_discard, draft)
            return draft

        new = {file.path: _write(draft_of(file.path), file, durable) for file in files}
        # The last rename settles it, so only those before it may have to be undone.
        *first, last = new
        for path in first:
            old = shutil.copy2(path, draft_of(path)) if path.exists() else None
            new[path].replace(path)
            undo.callback(functools.partial(os.replace, old, path) if old else path.unlink)
        new[last].replace(last)
        undo.pop_all()


def publish(path: Path, data: bytes, *, durable: bool = False, mode: int = 0o600) -> None:
    publish_together(File(path, data, mode), durable=durable)


def _write(draft: Path, file: File, durable: bool) -> Path:
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, file.mode)) as opened:
        opened.write(file.data)
        if durable:
            opened.flush()
            os.fsync(opened.fileno())
    return draft


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
