"""The backend that runs each line as it comes."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fractile._interpret.functions import FUNCTIONS, convert
from fractile._interpret.unfolds import Unfolds
from fractile._language.backend import Choices, Digit, from_another_kernel
from fractile._language.integers import RunTimeInt
from fractile._language.tile import Operand, Shape, Tile
from fractile._types.dtypes import DataType, is_float, name_of, working_dtype
from fractile._types.errors import CompileError, ExecutionError, OperandError, Place, SizeError
from fractile._types.halves import from_storage, storage_dtype, to_storage
from fractile._types.storage import Array, Format, Storage


@dataclass(eq=False)
class Buffer:
    """What all the views of one array share."""

    is_written: bool = False


@dataclass(eq=False)
class Memory:
    array: Array
    dtype: DataType
    buffer: Buffer
    # Set on what `ft.empty_like` gives, but not on its views.
    storage: Storage | None = None

    def values(self) -> Array:
        return from_storage(self.array, self.dtype)


def _new(stored: Any, shape: Any, dtype: DataType) -> Tile:
    array = np.array(np.broadcast_to(stored, shape), order="C")
    return Tile(Memory(array, dtype, Buffer()), tuple(shape), dtype)


def _view(x: Tile, array: Array, shape: Any = None) -> Tile:
    return x._alias(
        Memory(array, x.dtype, x._value.buffer), array.shape if shape is None else shape
    )


def _check_index(index: Any, size: int) -> None:
    """Only a constant counts from the end."""
    is_constant = type(index) is int
    if not -size * is_constant <= index < size:
        error = OperandError if is_constant and type(size) is int else ExecutionError
        raise error._at(f"index {index} is out of range for an axis of size {size}")


def _length(part: slice, size: int) -> int:
    """A run-time integer where the tracer could not tell it either."""
    length = len(range(size)[part])
    start, stop = (isinstance(bound, RunTimeInt) for bound in (part.start, part.stop))
    is_clamped = start and stop and length != len(range(part.start, part.stop, part.step))
    is_run_time = isinstance(size, RunTimeInt) or start != stop or is_clamped
    return RunTimeInt(length) if is_run_time else length


def _require_equal(own: Any, wanted: Any) -> None:
    for a, b in zip(own, wanted, strict=True):
        if a != b:
            raise SizeError._at(
                f"the sizes {a} and {b} differ; only a compile-time size of 1 broadcasts"
            )


class Interpreter:
    target_kind = "interpret"
    follows_rules = False
    fixed_place: Place | None = None

    def __init__(self) -> None:
        self.tiling: dict[str, str] = {}
        self._unfolds = Unfolds()

    def apply(
        self,
        function: str,
        operands: Sequence[tuple[Operand, DataType]],
        shape: Shape,
        dtype: DataType,
    ) -> Tile:
        inputs = []
        for x, wanted in operands:
            if isinstance(x, Tile):
                _require_equal(x.shape, shape)
                inputs.append(
                    x._value.array if x.dtype is wanted else convert(self.peek(x), wanted)
                )
            else:
                inputs.append(
                    to_storage(np.array(x, None if is_float(wanted) else name_of(wanted)), wanted)
                )
        if function == "bitcast":
            return _new(inputs[0].view(storage_dtype(dtype)), shape, dtype)
        values = [from_storage(x, wanted) for x, (_, wanted) in zip(inputs, operands, strict=True)]
        result = values[0] if function == "convert" else FUNCTIONS[function](*values)
        return _new(convert(np.asarray(result), dtype), shape, dtype)

    def reduce(self, function: str, x: Tile, axes: Sequence[int]) -> Tile:
        values = self.peek(x).astype(np.float64 if is_float(x.dtype) else name_of(x.dtype))
        if function in ("min", "max") and 0 in (values.shape[axis] for axis in axes):
            raise SizeError._at("an empty axis has no least or greatest element")
        result = FUNCTIONS[function].reduce(values, tuple(axes))  # type: ignore[attr-defined]
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        return _new(to_storage(np.asarray(result), x.dtype), shape, x.dtype)

    def scan(self, function: str, x: Tile, axis: int) -> Tile:
        values = self.peek(x).astype(np.float64 if is_float(x.dtype) else name_of(x.dtype))
        totals = FUNCTIONS[function].accumulate(values, axis)  # type: ignore[attr-defined]
        return _new(to_storage(totals, x.dtype), x.shape, x.dtype)

    def sort(self, keys: Tile) -> Tile:
        return _new(np.sort(self.peek(keys)), keys.shape, keys.dtype)

    def constant(self, stored: Array, dtype: DataType) -> Tile:
        return _new(stored.view(storage_dtype(dtype)), stored.shape, dtype)

    def narrow(self, x: Tile) -> Tile:
        return self.apply("copy", [(x, DataType.DT_FP32)], x.shape, DataType.DT_FP32)

    def matmul(self, a: Tile, b: Tile, dtype: DataType) -> Tile:
        # Sums of bytes are exact in float64 too.
        sums = self.peek(a).astype(np.float64) @ self.peek(b)
        sums = np.asarray(sums).astype(
            name_of(working_dtype(dtype)) if is_float(dtype) else np.int64
        )
        if dtype is DataType.DT_INT32 and (sums != sums.astype(np.int32)).any():
            raise ExecutionError._at(
                "a sum of this product does not fit int32; ask for int64 or a float with out_dtype"
            )
        return _new(to_storage(sums, dtype), a.shape[:-1] + b.shape[-1:], dtype)

    def move(self, source: Tile, dest: Tile) -> None:
        _require_equal(source.shape, dest.shape)
        is_copy = source.dtype is dest.dtype
        stored = (
            source._value.array.copy() if is_copy else to_storage(self.peek(source), dest.dtype)
        )
        dest._value.array[...] = stored
        dest._value.buffer.is_written = True
        self._unfolds.follow(dest._value.array)

    def empty(self, shape: Any, dtype: DataType, storage: Storage | None = None) -> Tile:
        order = storage.order if storage and storage.format is Format.ND else range(len(shape))
        # All ones is NaN or -1, so that a read of what was never written shows.
        array = np.full([shape[axis] for axis in order], -1).astype(
            f"u{storage_dtype(dtype).itemsize}"
        )
        array = (
            array.astype(bool) if dtype is DataType.DT_BOOL else array.view(storage_dtype(dtype))
        )
        tile = Tile(
            Memory(array.transpose(np.argsort(order)), dtype, Buffer(), storage), shape, dtype
        )
        if storage and storage.format is not Format.ND:
            tile._format, tile._blocks = storage.format, storage.blocks
        return tile

    def integers(self, start: Any, shape: Any) -> Tile:
        if not -(2**63) <= start < 2**63:
            raise ExecutionError._at(f"the index {start} does not fit int64")
        return _new(
            start + np.arange(*shape) if shape else np.int64(start), shape, DataType.DT_INT64
        )

    def subscript(self, x: Tile, entries: Sequence[Any]) -> Tile:
        sizes, shape = iter(x.shape), []
        for entry in entries:
            size: Any = 1 if entry is None else next(sizes)
            if isinstance(entry, int):
                _check_index(entry, size)
                continue
            for bound in (entry.start, entry.stop) if entry else ():
                if isinstance(bound, RunTimeInt) and bound < 0:
                    raise ExecutionError._at(
                        f"the slice bound {bound} is negative; only constants count from the end"
                    )
            shape.append(_length(entry, size) if entry else 1)
        return _view(x, x._value.array[(*entries, ...)], tuple(shape))

    def _chosen(self, x: Tile, choices: Choices) -> tuple[Array, tuple[Any, ...]]:
        """A view of ``x`` with the chosen axes side by side, and NumPy's subscript for them."""
        shape: Any = choices.shape
        first, positions = min(choices.indices), np.indices(shape, sparse=True)
        key: list[Any] = [slice(None)] * first
        for axis, indices in choices.indices.items():
            chosen = (
                np.broadcast_to(positions[indices], shape)
                if isinstance(indices, int)
                else self.peek(indices)
            )
            for extreme in (chosen.min(), chosen.max()) if chosen.size else ():
                _check_index(extreme, x._value.array.shape[axis])
            key.append(chosen.astype(np.int64))
        places = range(first, first + len(choices.indices))
        return np.moveaxis(x._value.array, list(choices.indices), places), tuple(key)

    def gather(self, x: Tile, choices: Choices) -> Tile:
        array, key = self._chosen(x, choices)
        return _new(array[key], choices.shape_from(x.shape), x.dtype)

    def scatter(self, values: Tile, x: Tile, choices: Choices, adds: bool) -> None:
        array, key = self._chosen(x, choices)
        before = key[: min(choices.indices)]
        shape: Any = choices.shape
        for position in np.ndindex(shape):
            at = (*before, *(indices[position] for indices in key[len(before) :]), ...)
            dest, own = (
                _view(x, array[at]),
                _view(values, values._value.array[(*before, *position, ...)]),
            )
            self.move(dest + own if adds else own, dest)
        x._value.buffer.is_written = True

    def permute(self, x: Tile, order: Sequence[int]) -> Tile:
        return _view(x, x._value.array.transpose(order), tuple(x.shape[axis] for axis in order))

    def broadcast(self, x: Tile, shape: Any) -> Tile:
        array = x._value.array[(0,) * max(x.ndim - len(shape), 0) + (...,)]
        return _view(x, np.broadcast_to(array, shape), shape)

    def reshape(self, x: Tile, shape: Any) -> Tile:
        return Tile(Memory(x._value.array.reshape(shape), x.dtype, Buffer()), shape, x.dtype)

    def unfold(
        self, x: Tile, offsets: Sequence[int], axes: Sequence[Sequence[Digit]], shape: Shape
    ) -> Tile:
        digits = [digit for axis in axes for digit in axis]
        array = self._unfolds.make(x._value.array, offsets, digits, shape)
        return Tile(Memory(array, x.dtype, Buffer()), shape, x.dtype)

    def pitches(self, x: Tile) -> Sequence[float]:
        return [abs(stride) for stride in x._value.array.strides]

    def index(self, x: Tile, saturate: bool) -> int:
        return RunTimeInt(self.peek(x))

    def symbols(self, what: str) -> NoReturn:
        """Every integer has a value here, so a symbolic one was left over from a trace."""
        raise from_another_kernel(what)

    def note_refusal(self, error: CompileError) -> None:
        pass

    def peek(self, x: Tile) -> Array:
        values: Array = x._value.values()
        return values

    def loop(self, start: Any, stop: Any, step: Any, options: object) -> Iterable[int]:
        return _Range(range(start, stop, step))

    def repeat(self, count: Any, options: object, body: Callable[[int], None]) -> None:
        for number in _Range(range(count)):
            body(number)

    def by_rule(self, run: Callable[[], Any], args: object, rule: object) -> Any:
        return run()

    def remark(self, text: str, place: Place) -> None:
        pass

    def place(self, x: Tile, buffer: str) -> None:
        pass

    def when(self, condition: Any, body: Callable[[], None]) -> None:
        if condition:
            body()

    def checking(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def note_op(self, name: str, revision: int) -> None:
        pass


@dataclass
class _Range:
    numbers: range

    def __iter__(self) -> Any:
        return map(RunTimeInt, self.numbers)
