"""Writes a model as a library, and loads one. docs/deploying.md has the format."""

import os
from pathlib import Path
from typing import Any

from fractile import _core
from fractile._cache.files import PathLike, as_path
from fractile._export import toolchain
from fractile._export.loader import open_library
from fractile._export.manifest import Manifest, is_library, seal
from fractile._export.writer import Destination, Part
from fractile._jit.loaded import LoadedKernel
from fractile._models.interface import ModelInterface
from fractile._models.model import Call, Model, Surface
from fractile._models.outlines import Parameters
from fractile._models.plan import Plan
from fractile._models.schedule import Input, Output, Signature, encode
from fractile._models.weights import is_weights, weights_file
from fractile._targets.kinds import target_named
from fractile._types.dtypes import BY_NAME, name_of
from fractile._types.errors import ArgumentError

_VERSION = 1


def _to_json(surface: Surface) -> dict[str, Any]:
    inputs, outputs = surface.signature
    return {
        "version": _VERSION,
        "inputs": [
            own._asdict()
            | {"dtype": name_of(own.dtype), "shape": [max(size, -1) for size in own.shape]}
            for own in inputs
        ],
        "outputs": [{"dtype": name_of(own.dtype), "rank": len(own.order)} for own in outputs],
        "positional": surface.parameters.positional,
        "arguments": surface.parameters.outlines,
        "returned": surface.returned,
        "calls": [call[:2] for call in surface.calls],
    }


def _from_json(name: str, fields: dict[str, Any]) -> Surface:
    inputs = [
        Input(**own)._replace(
            dtype=BY_NAME[own["dtype"]],
            shape=[_core.DYNAMIC if size < 0 else size for size in own["shape"]],
        )
        for own in fields["inputs"]
    ]
    outputs = [Output(BY_NAME[own["dtype"]], list(range(own["rank"]))) for own in fields["outputs"]]
    return Surface(
        name,
        Signature(inputs, outputs),
        Parameters(fields["positional"], fields["arguments"]),
        fields["returned"],
        [Call(*own) for own in fields["calls"]],
    )


def _weights_beside(library: Path) -> Path:
    return Destination(library).beside(".safetensors")


def write_library(where: PathLike, surface: Surface, plan: Plan, explanation: str) -> None:
    target = plan.target
    if not target.compiles or target.is_source:
        raise ArgumentError._at(
            f"a model cannot be exported for the target '{target}'",
            "Compile it for a CPU or for the cube.",
        )
    destination = Destination.checked(where, target)
    parts = [_core.parts(kernel.program) for kernel in plan.kernels if kernel.program]
    architecture = parts[0][2] if parts else os.uname().machine
    weights, contents = weights_file(plan.constants)
    manifest = Manifest(
        surface.name, target.name, architecture, "", explanation, {}, _to_json(surface)
    )
    interface = ModelInterface(destination.prefix, surface, target)
    source = interface.model_source(
        [(signature, features) for _, signature, _, features in parts],
        encode((plan.schedule, contents)),
        manifest.to_bytes(),
    )
    library = toolchain.link(architecture, [own[0] for own in parts], source, interface.symbols)
    destination.publish(
        interface,
        Part(_weights_beside(destination.path), weights, is_weights),
        Part(destination.path, seal(library), is_library, 0o777),
    )


def load(path: PathLike) -> Any:
    """The ``ft.Compiled`` or the ``ft.Model`` in a library that ``export`` wrote. Loading runs its
    code. A model's weights lie beside it."""
    manifest, address = open_library(path)
    if manifest.model is None:
        return LoadedKernel(manifest, address)
    if manifest.model["version"] != _VERSION:
        raise ArgumentError._at(f"cannot load {os.fspath(path)!r}: a later Fractile exported it")
    surface = _from_json(manifest.name, manifest.model)
    weights = os.fsencode(_weights_beside(as_path(path)))
    session = _core.LoadedSession(address, encode(surface.signature), weights)
    return Model(surface, target_named(manifest.target), session, manifest.explanation)
