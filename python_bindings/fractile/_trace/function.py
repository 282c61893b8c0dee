"""Traces a whole kernel."""

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from fractile import _core
from fractile._blocked import Format
from fractile._errors import CompileError, Place
from fractile._guards import Guard
from fractile._tensors import Axis, Description
from fractile._trace.builder import Trace, Value, active_trace, location, quote
from fractile._trace.tile import Tile


class Parameter(NamedTuple):
    name: str
    tensor: Description
    format: Format


def _axis_layout(axis: Axis) -> str:
    stride = "?" if axis.stride == _core.DYNAMIC else str(axis.stride)
    return f"({stride}, {axis.block} x {axis.inner})" if axis.block > 1 else stride


def _declare(parameter: Parameter, tile: Tile) -> str:
    layout = ", ".join(map(_axis_layout, parameter.tensor.axes))
    return (
        f"{tile._value.name}: !tile.tile{tile._type} "
        f"{{tile.name = {quote(parameter.name)}, tile.layout = #tile.layout<{layout}>}}"
    )


def _results(returned: object, place: Place) -> list[Tile]:
    if returned is None:
        return []
    results: list[Any] = list(returned) if isinstance(returned, tuple | list) else [returned]
    for result in results:
        if not isinstance(result, Tile):
            raise CompileError._at(
                f"a kernel returns None, a tile or a tuple of tiles, not {type(result).__name__}",
                place=place,
            )
    return results


def trace_function(
    name: str,
    place: Place,
    parameters: list[Parameter],
    call: Callable[[list[Tile]], object],
    guards: tuple[Guard, ...],
) -> str:
    """The ``tile`` text of what ``call`` does with a tile for each parameter."""
    trace = Trace(place, guards, sys._getframe())
    body = trace.scopes[0]
    tiles = [
        Tile(Value(f"%arg{i}", body), tensor.shape, tensor.dtype, format)
        for i, (_, tensor, format) in enumerate(parameters)
    ]
    token = active_trace.set(trace)
    try:
        returned = call(tiles)
        if trace.refusal:
            raise trace.refusal
        trace.require_innermost(body)
        results = _results(returned, place)
        names = ", ".join(trace.use(result._value, place) for result in results)
        types = ", ".join(f"!tile.tile{result._type}" for result in results)
        trace.emit(f"return {names} : {types}" if results else "return", place)
    finally:
        active_trace.reset(token)

    arguments = ",".join(f"\n    {line}" for line in map(_declare, parameters, tiles))
    attributes = " attributes {tile.tuple}" if isinstance(returned, tuple | list) else ""
    lines = re.sub("(?m)^", "  ", "\n".join(body.lines))
    return (
        f"func.func @{quote(name)}({arguments}){types and f' -> ({types})'}{attributes} {{\n"
        f"{lines}\n}} {location(place)}\n"
    )
