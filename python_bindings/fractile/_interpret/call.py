"""Runs a kernel on copies of its arguments, and writes them back if all went well."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fractile import _core
from fractile._interpret.interpreter import Buffer, Interpreter, Memory
from fractile._language.backend import active_backend
from fractile._language.calls import Parameter, results_of
from fractile._language.integers import RunTimeInt
from fractile._language.tile import Tile
from fractile._types.autograd import link, mark_written
from fractile._types.blocked import Blocked, to_blocked
from fractile._types.errors import ArgumentError, ExecutionError, Place
from fractile._types.halves import storage_dtype
from fractile._types.storage import Array, Format
from fractile._types.tensors import from_bits, is_torch, scalar_array


def _bits(value: Any) -> Array:
    return _core.view_bits(value.data if isinstance(value, Blocked) else value)


def _copy(parameter: Parameter, value: Any) -> Tile:
    dtype = parameter.tensor.dtype
    if parameter.is_scalar:
        bits = scalar_array(parameter.name, value, dtype)
    elif isinstance(value, Blocked):
        bits = value._storage.unpack(_bits(value), value._shape)
    else:
        bits = _bits(value).copy(order="K")
    array = bits != 0 if storage_dtype(dtype).kind == "b" else bits.view(storage_dtype(dtype))
    pairs = zip(array.shape, parameter.tensor.shape, strict=True)
    shape = tuple(RunTimeInt(size) if known == _core.DYNAMIC else size for size, known in pairs)
    return parameter.as_tile(Memory(np.asarray(array), dtype, Buffer()), shape)


def _unsigned(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _overlaps_itself(array: Array) -> bool:
    """Two distinct indices differ first on some axis."""
    rests = (array[(0,) * axis] for axis in range(array.ndim)) if array.size else ()
    return any(np.shares_memory(rest[:1], rest[1:]) for rest in rests)


def _require_writable(written: list[tuple[str, Any, Tile]]) -> None:
    for name, value, _ in written:
        if not _bits(value).flags.writeable:
            raise ArgumentError._at(
                f"argument '{name}' is read-only, but the kernel writes to it; "
                "pass a writable array"
            )
        if _overlaps_itself(_bits(value)):
            raise ArgumentError._at(
                f"the kernel writes to argument '{name}', whose elements share memory, as in a "
                "broadcast; pass a copy"
            )
    for (first, a, _), (second, b, _) in itertools.combinations(written, 2):
        if np.shares_memory(_bits(a), _bits(b)):
            raise ArgumentError._at(
                f"the kernel writes to arguments '{first}' and '{second}', which overlap; pass "
                "separate arrays"
            )


def _write_back(written: list[tuple[str, Any, Tile]]) -> None:
    for _, value, tile in written:
        bits = _unsigned(tile._value.array)
        _bits(value)[...] = value._storage.pack(bits) if isinstance(value, Blocked) else bits
        mark_written(value)


def _export(result: Tile, as_torch: bool) -> object:
    array, storage = result._value.array, result._value.storage
    if storage is None:
        return from_bits(_unsigned(array.copy(order="C")), result.dtype, as_torch)
    if storage.format is Format.ND:
        return from_bits(_unsigned(array.copy(order="K")), result.dtype, as_torch)
    return to_blocked(_unsigned(array), storage, result.dtype, as_torch)


def interpret(
    name: str,
    place: Place,
    parameters: list[Parameter],
    values: list[Any],
    call: Callable[[list[Tile]], object],
) -> object:
    token = active_backend.set(Interpreter())
    try:
        tiles = list(map(_copy, parameters, values))
        with np.errstate(all="ignore"):
            returned = call(tiles)
    except MemoryError:
        raise ExecutionError._at("out of memory") from None
    finally:
        active_backend.reset(token)
    results = results_of(returned, place)
    triples = list(zip((parameter.name for parameter in parameters), values, tiles, strict=True))
    written = [triple for triple in triples if triple[2]._value.buffer.is_written]
    _require_writable(written)
    link_results = link(
        name, [(n, v, True, tile._value.buffer.is_written) for n, v, tile in triples]
    )
    _write_back(written)

    tensors = [
        getattr(v, "_data", v) for v, tile in zip(values, tiles, strict=True) if not tile._is_number
    ]
    as_torch = bool(tensors) and is_torch(tensors[0])
    arguments = {id(tile._value): value for _, value, tile in triples}
    exported = [
        arguments[id(result._value)]
        if id(result._value) in arguments
        else _export(result, as_torch)
        for result in results
    ]
    link_results(tuple(exported))
    return tuple(exported) if isinstance(returned, tuple | list) else next(iter(exported), None)
