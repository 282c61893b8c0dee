"""``ft.load``."""

import ctypes
import hashlib
import os
import platform
from typing import Any

from fractile import _core
from fractile._compiled import Compiled
from fractile._errors import ArgumentError, ExecutionError
from fractile._export.manifest import Manifest
from fractile._export.writer import PathLike, as_path
from fractile._files import read_file
from fractile._report import Report
from fractile._targets import is_cube
from fractile._tuning.tiling import Tiling

# The address of each library's interface, by its contents. None is ever unloaded.
_interfaces: dict[bytes, int] = {}


def _path_to(descriptor: int, digest: bytes) -> str:
    """The system answers a path that it has seen with the old library, and descriptors are
    reused. So the digest is spelled into the path, in steps that lead nowhere."""
    steps = ("./" if byte >> bit & 1 else "/" for byte in digest[:16] for bit in range(8))
    return f"/proc/self/fd/{''.join(steps)}{descriptor}"


def _map(library: bytes) -> int:
    """Loads a private copy of the bytes that were checked."""
    digest = hashlib.sha256(library).digest()
    if digest not in _interfaces:
        with open(os.memfd_create("fractile"), "wb") as file:
            file.write(library)
            file.flush()
            path = _path_to(file.fileno(), digest)
            try:
                loaded = ctypes.CDLL(path)
            except OSError as error:
                raise OSError(str(error).replace(f"{path}: ", "")) from None
        _interfaces[digest] = ctypes.addressof(ctypes.c_char.in_dll(loaded, "fractile_library"))
    return _interfaces[digest]


class _Loaded(Compiled):
    def __init__(self, manifest: Manifest, interface: int) -> None:
        self._manifest = manifest
        # The text holds the tiling that it was exported with.
        self._text, self._tiling = manifest.tile, Tiling()
        program = _core.adopt(manifest.tile, manifest.target, interface)
        self._adopt(manifest.name, manifest.target, program, manifest.defaults)

    def explain(self) -> str:
        return self._manifest.explanation

    def profile(self, /, *args: Any, compute: bool = True, **kwargs: Any) -> Report:
        """A library has no cycle model, so a kernel for the cube is compiled for it."""
        if not is_cube(self._target):
            return super().profile(*args, compute=compute, **kwargs)
        compiled = Compiled(self._name, self._text, self._target, self._defaults, self._tiling)
        return compiled.profile(*args, compute=compute, **kwargs)


def load(path: PathLike) -> Compiled:
    """The kernel in a library that ``compiled.export`` wrote. Loading runs its code."""
    file = as_path(path)
    try:
        manifest = Manifest.find(library := read_file(file))
        interface = _map(library) if manifest.architecture == platform.machine() else None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError._at(f"cannot load {str(file)!r}: {reason}") from None
    if interface is None:
        raise ExecutionError._at(
            f"this machine cannot run {str(file)!r}, which is built for '{manifest.target}' on "
            f"{manifest.architecture}"
        )
    return _Loaded(manifest, interface)
