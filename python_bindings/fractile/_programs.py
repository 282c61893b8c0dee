"""The compiled programs of this process, by their text and target."""

import os
import threading
from typing import NamedTuple

from fractile import _core

_MOST_PROGRAMS = 256

_programs: dict[tuple[str, str], _core.Program] = {}
_compiles = 0
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire,
    after_in_parent=_lock.release,
    after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


class CacheInfo(NamedTuple):
    compiles: int
    disk_hits: int


def cache_info() -> CacheInfo:
    """How many kernels this process has compiled, and how many it loaded from disk."""
    return CacheInfo(_compiles, disk_hits=0)


def get_program(text: str, target: str) -> _core.Program:
    global _compiles
    with _lock:
        program = _programs.pop((text, target), None)
        if program is None:
            program = _core.Program(text, target)
            _compiles += 1
        _programs[text, target] = program
        if len(_programs) > _MOST_PROGRAMS:
            del _programs[next(iter(_programs))]
        return program
