"""``compiled.export``."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fractile import _core
from fractile._cache.files import File, publish_together, replaceable
from fractile._cache.programs import get_program
from fractile._export import toolchain
from fractile._export.interface import Interface, identifier, is_header
from fractile._export.manifest import Manifest, is_library, seal
from fractile._targets.target import Target
from fractile._types.errors import ArgumentError

PathLike = str | os.PathLike[str]


def as_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
        raise ArgumentError._at(f"a path is needed, not {path!r}")
    return Path(os.fsdecode(path))


def write_library(
    where: PathLike,
    name: str,
    target: Target,
    text: str,
    explanation: str,
    defaults: Mapping[str, object],
) -> None:
    path = as_path(where)
    if os.path.isdir(path) or path.suffix == ".h" or not os.path.isdir(path.parent):
        raise ArgumentError._at(
            f"cannot export to {str(path)!r}",
            "Name a file such as kernel.so, in a folder that exists.",
        )
    stem = re.sub(r"\.so(\.\d+)*$", "", path.name)
    prefix = identifier(stem.removeprefix("lib"))
    program = get_program(text, target)
    interface = Interface(
        prefix if prefix[:1].isalpha() else f"kernel{prefix}", name, target, program
    )
    kernel, signature, architecture, features = _core.parts(program)
    numbers = {own: np.asarray(value).item() for own, value in defaults.items()}
    manifest = Manifest(name, target.name, architecture, text, explanation, numbers).to_bytes()
    source = interface.source(signature, features, manifest)
    library = toolchain.link(
        architecture, kernel, source, [*interface.symbols, "fractile_manifest"]
    )
    header = interface.header().encode()
    try:
        # By rename, so that a process which has the old library loaded keeps running.
        publish_together(
            File(replaceable(path.with_name(f"{stem}.h"), is_header), header, 0o666),
            File(replaceable(path, is_library), seal(library), 0o777),
            durable=True,
        )
    except OSError as error:
        raise ArgumentError._at(f"cannot export to {str(path)!r}: {error.strerror}") from None
