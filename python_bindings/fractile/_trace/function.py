"""Traces a whole kernel."""

import re
import sys
from collections.abc import Callable

from fractile import _core
from fractile._guards.reads import Reads
from fractile._language import index
from fractile._language.backend import active_backend
from fractile._language.calls import Parameter, results_of
from fractile._language.index import Atom, Index, Size
from fractile._language.tile import Tile
from fractile._trace import views
from fractile._trace.builder import Value, location, quote
from fractile._trace.kernel_text import if_only_narrowed
from fractile._trace.text import tile_type, type_in_ir
from fractile._trace.tracer import Tracer
from fractile._types.dtypes import DataType
from fractile._types.errors import Place
from fractile._types.tensors import Axis


def _axis_layout(axis: Axis) -> str:
    stride = "?" if axis.stride == _core.DYNAMIC else str(axis.stride)
    return f"({stride}, {axis.block} x {axis.inner})" if axis.block > 1 else stride


def _declare(parameter: Parameter, tile: Tile) -> str:
    layout = f"tile.layout = #tile.layout<{', '.join(map(_axis_layout, parameter.tensor.axes))}>"
    kind = "tile.scalar" if parameter.is_scalar else layout
    return (
        f"{tile._value.name}: !tile.tile{type_in_ir(tile)} "
        f"{{tile.name = {quote(parameter.name)}, {kind}}}"
    )


def _argument(trace: Tracer, number: int, parameter: Parameter) -> Tile:
    axes, name = parameter.tensor.axes, f"%arg{number}"
    # A stride that is not known is taken to be beyond those that are, and in row-major order.
    pitches = tuple(
        2.0 ** (200 - 4 * i) if axis.stride == _core.DYNAMIC else abs(axis.stride)
        for i, axis in enumerate(axes)
    )
    unknown = tuple(Index({}) if axis.size == _core.DYNAMIC else axis.size for axis in axes)
    shape: list[Size] = list(unknown)
    for i, size in enumerate(unknown):
        if isinstance(size, Index):
            op = f"tile.dim {name}, {i} : {tile_type(unknown, parameter.tensor.dtype)}"
            shape[i] = Index({Atom(trace.define(op), 0, _core.SIZE_LIMIT - 1): 1})
    return parameter.as_tile(Value(name, trace.scopes[0], pitches), tuple(shape))


def _narrowed(tile: Tile, parameter: Parameter) -> Tile:
    """The same tile, with sizes from which the compiler can tell their classes."""
    if not parameter.classes:
        return tile
    shape = list(tile.shape)
    for axis, (least, most) in parameter.classes.items():
        size = shape[axis]
        message = f"'{parameter.name}' has {{0}} on axis {axis}, outside the sizes compiled for"
        inside = index.compare("sge", size, least) & (most is None or size <= most)
        index.require(inside, message, size, fault="shape")
        shape[axis] = index.maximum(size if most is None else index.minimum(size, most), least)
    return views.view(tile, [views.Walk(axis=axis) for axis in range(tile.ndim)], tuple(shape))


def trace_function(
    name: str,
    place: Place,
    parameters: list[Parameter],
    call: Callable[[list[Tile]], object],
    reads: Reads,
    target_kind: str,
) -> str:
    """The ``tile`` text of what ``call`` does with a tile for each parameter."""
    trace = Tracer(place, reads, sys._getframe())
    trace.target_kind = target_kind
    body = trace.scopes[0]
    token = active_backend.set(trace)
    try:
        trace.fixed_place = place
        tiles = [_argument(trace, i, parameter) for i, parameter in enumerate(parameters)]
        given = list(map(_narrowed, tiles, parameters))
        trace.fixed_place = None
        returned = call(given)
        if trace.refusal:
            raise trace.refusal
        trace.require_innermost(body)
        whole = {id(narrow): tile for narrow, tile in zip(given, tiles, strict=True)}
        results = [whole.get(id(result), result) for result in results_of(returned, place)]
        names = ", ".join(trace.use(result._value, place) for result in results)
        types = ", ".join(f"!tile.tile{type_in_ir(result)}" for result in results)
        trace.emit(f"return {names} : {types}" if results else "return", place)
    finally:
        active_backend.reset(token)

    lines = re.sub("(?m)^", "  ", "\n".join(body.lines))
    for i, (parameter, tile) in enumerate(zip(parameters, tiles, strict=True)):
        if parameter.is_scalar and (narrower := if_only_narrowed(lines, tile._value.name)):
            lines, tiles[i] = narrower, Tile(tile._value, (), DataType.DT_FP32)
    arguments = ",".join(f"\n    {line}" for line in map(_declare, parameters, tiles))
    attributes = " attributes {tile.tuple}" if isinstance(returned, tuple | list) else ""
    return (
        f"func.func @{quote(name)}({arguments}){types and f' -> ({types})'}{attributes} {{\n"
        f"{lines}\n}} {location(place)}\n"
    )
