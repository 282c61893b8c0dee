"""Finds the program for a kernel's text: in memory, on disk, or by compiling it."""

import os
import threading
from typing import NamedTuple

from fractile import _core
from fractile._cache import code_cache, records
from fractile._targets.target import Target
from fractile._trace.kernel_text import apply_tiling
from fractile._types.errors import CompileError
from fractile._types.logs import warn_once
from fractile._types.tiling import Tiling

_MOST_PROGRAMS = 256

_programs: dict[tuple[str, Target], _core.Program] = {}
_compiles = _disk_hits = 0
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
    return CacheInfo(_compiles, _disk_hits)


def compile_program(text: str, target: Target) -> _core.Program:
    """Leaves the caches alone, as suits a candidate that is run once."""
    global _compiles
    with _lock:
        program = _core.Program(text, target.name)
        _compiles += 1
        return program


def _from_disk(text: str, target: Target) -> _core.Program:
    global _disk_hits
    key = code_cache.key_of(_core.identify_compiler(target.name), text)
    if saved := code_cache.load(key):
        try:
            program = _core.restore(text, target.name, saved)
            _disk_hits += 1
            return program
        except CompileError as error:
            warn_once(f"a cached kernel could not be loaded: {error}")
    program = compile_program(text, target)
    code_cache.store(key, program.save())
    return program


def get_program(text: str, target: Target) -> _core.Program:
    with _lock:
        program = _programs.pop((text, target), None) or _from_disk(text, target)
        _programs[text, target] = program
        if len(_programs) > _MOST_PROGRAMS:
            del _programs[next(iter(_programs))]
        return program


def get_tuned_program(text: str, target: Target, forced: Tiling | None) -> _core.Program:
    """With the ``forced`` tiling, or else with the winner on record."""
    if forced is not None:
        return get_program(apply_tiling(forced, text), target)
    key = records.key_of([text], target)
    if tuned := records.best_of(key):
        try:
            return get_program(apply_tiling(tuned, text), target)
        except CompileError as error:
            warn_once(f"the tiling in {records.path_of(key)} is not used: {error}")
    return get_program(text, target)
