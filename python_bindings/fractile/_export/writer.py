"""``compiled.export``, and where the files of an export go."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fractile import _core
from fractile._cache.files import File, PathLike, as_path, publish_together, replaceable
from fractile._cache.programs import get_program
from fractile._export import toolchain
from fractile._export.interface import Interface, is_header, prefix_for
from fractile._export.manifest import Manifest, is_library, seal
from fractile._export.source import c_source, is_source
from fractile._targets.target import Target
from fractile._types.errors import ArgumentError


class Part(NamedTuple):
    path: Path
    data: bytes
    # Whether a file of these bytes is an earlier export, which may be replaced.
    is_export: Callable[[bytes], bool]
    mode: int = 0o666


class Destination(NamedTuple):
    path: Path

    @classmethod
    def checked(cls, where: PathLike, target: Target) -> "Destination":
        path, suffix = as_path(where), ".c" if target.is_source else ".so"
        is_reserved = path.suffix in (".h", ".safetensors")
        if os.path.isdir(path) or is_reserved or not os.path.isdir(path.parent):
            raise ArgumentError._at(
                f"cannot export to {str(path)!r}",
                f"Name a file such as kernel{suffix}, in a folder that exists.",
            )
        if (path.suffix == ".c") != target.is_source:
            raise ArgumentError._at(
                f"cannot export to {str(path)!r} for the target '{target}'",
                "The target 'c' writes a file that ends in .c, and the others write a library.",
            )
        return cls(path)

    @property
    def _stem(self) -> str:
        return re.sub(r"\.(c|so(\.\d+)*)$", "", self.path.name)

    @property
    def prefix(self) -> str:
        """That of the functions."""
        is_c = self.path.suffix == ".c"
        return prefix_for(self._stem if is_c else self._stem.removeprefix("lib"))

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(self._stem + suffix)

    def publish(self, interface: Interface, *parts: Part) -> None:
        """By rename, so that a process which has the old library loaded keeps running."""
        header = Part(self.beside(".h"), interface.header().encode(), is_header)
        try:
            files = [
                File(replaceable(p.path, p.is_export), p.data, p.mode) for p in (header, *parts)
            ]
            publish_together(*files, durable=True)
        except OSError as error:
            problem = f"cannot export to {str(self.path)!r}: {error.strerror}"
            raise ArgumentError._at(problem) from None


def write_export(
    where: PathLike,
    name: str,
    target: Target,
    text: str,
    explanation: str,
    defaults: Mapping[str, object],
) -> None:
    destination, program = Destination.checked(where, target), get_program(text, target)
    interface = Interface.of_kernel(destination.prefix, name, target, program)
    if target.is_source:
        code = c_source(interface, program).encode()
        destination.publish(interface, Part(destination.path, code, is_source))
        return
    kernel, signature, architecture, features = _core.parts(program)
    numbers = {own: np.asarray(value).item() for own, value in defaults.items()}
    manifest = Manifest(name, target.name, architecture, text, explanation, numbers)
    source = interface.source(signature, features, manifest.to_bytes())
    library = seal(toolchain.link(architecture, [kernel], source, interface.symbols))
    destination.publish(interface, Part(destination.path, library, is_library, 0o777))
