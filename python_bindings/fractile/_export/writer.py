"""``compiled.export``."""

import os
import re
from collections.abc import Callable, Mapping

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


def _library(
    interface: Interface, program: _core.Program, manifest: Callable[[str], Manifest]
) -> bytes:
    kernel, signature, architecture, features = _core.parts(program)
    source = interface.source(signature, features, manifest(architecture).to_bytes())
    symbols = [*interface.symbols, "fractile_manifest"]
    return seal(toolchain.link(architecture, kernel, source, symbols))


def write_export(
    where: PathLike,
    name: str,
    target: Target,
    text: str,
    explanation: str,
    defaults: Mapping[str, object],
) -> None:
    path, suffix = as_path(where), ".c" if target.is_source else ".so"
    if os.path.isdir(path) or path.suffix == ".h" or not os.path.isdir(path.parent):
        raise ArgumentError._at(
            f"cannot export to {str(path)!r}",
            f"Name a file such as kernel{suffix}, in a folder that exists.",
        )
    if (path.suffix == ".c") != target.is_source:
        raise ArgumentError._at(
            f"cannot export to {str(path)!r} for the target '{target}'",
            "The target 'c' writes a file that ends in .c, and the others write a library.",
        )
    stem = re.sub(r"\.(c|so(\.\d+)*)$", "", path.name)
    program = get_program(text, target)
    prefix = prefix_for(stem if target.is_source else stem.removeprefix("lib"))
    interface = Interface(prefix, name, target, program)
    numbers = {own: np.asarray(value).item() for own, value in defaults.items()}

    def manifest(architecture: str) -> Manifest:
        return Manifest(name, target.name, architecture, text, explanation, numbers)

    is_export, data, mode = (
        (is_source, c_source(interface, program).encode(), 0o666)
        if target.is_source
        else (is_library, _library(interface, program, manifest), 0o777)
    )
    header = interface.header().encode()
    try:
        # By rename, so that a process which has the old library loaded keeps running.
        publish_together(
            File(replaceable(path.with_name(f"{stem}.h"), is_header), header, 0o666),
            File(replaceable(path, is_export), data, mode),
            durable=True,
        )
    except OSError as error:
        raise ArgumentError._at(f"cannot export to {str(path)!r}: {error.strerror}") from None
