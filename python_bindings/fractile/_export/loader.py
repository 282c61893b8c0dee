"""Checks an exported library, and maps it into this process."""

import ctypes
import hashlib
import platform

from fractile import _core
from fractile._cache.files import PathLike, as_path, read_file
from fractile._export.manifest import Manifest
from fractile._types.errors import ArgumentError, ExecutionError

# The address of each library's interface, by its contents. None is ever unloaded.
_interfaces: dict[bytes, int] = {}


def _path_to(descriptor: int, digest: bytes) -> str:
    """The system answers a path that it has seen with the old library, and descriptors are
    reused. So the digest is spelled into the path, in steps that lead nowhere."""
    steps = ("./" if byte >> bit & 1 else "/" for byte in digest[:16] for bit in range(8))
    return f"/proc/self/fd/{''.join(steps)}{descriptor}"


def map_library(library: bytes, symbol: str = "fractile_library") -> int:
    """Loads a private copy of the bytes that were checked."""
    digest = hashlib.sha256(library).digest()
    if digest not in _interfaces:
        with open(_core.open_memory_file(), "wb") as file:
            file.write(library)
            file.flush()
            path = _path_to(file.fileno(), digest)
            try:
                loaded = ctypes.CDLL(path)
            except OSError as error:
                raise OSError(str(error).replace(f"{path}: ", "")) from None
        _interfaces[digest] = ctypes.addressof(ctypes.c_char.in_dll(loaded, symbol))
    return _interfaces[digest]


def open_library(path: PathLike) -> tuple[Manifest, int]:
    """Gives the address of its interface too."""
    file = as_path(path)
    try:
        manifest = Manifest.find(library := read_file(file))
        symbol = "fractile_model" if manifest.model else "fractile_library"
        is_native = manifest.architecture == platform.machine()
        interface = map_library(library, symbol) if is_native else None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError._at(f"cannot load {str(file)!r}: {reason}") from None
    if interface is None:
        raise ExecutionError._at(
            f"this machine cannot run {str(file)!r}, which is built for '{manifest.target}' on "
            f"{manifest.architecture}"
        )
    return manifest, interface
