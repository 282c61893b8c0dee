"""Applies a function element by element, with broadcasting; and the casts."""

from collections.abc import Sequence

import numpy as np

from fractile._language.backend import backend
from fractile._language.index import Condition, Index, bounds, require
from fractile._language.integers import RunTimeInt
from fractile._language.promotion import (
    Term,
    as_term,
    dtype_of,
    fits,
    is_loose,
    is_number,
    is_weak,
    own_dtype,
    promote,
)
from fractile._language.sizes import as_size, broadcast_shapes, is_size
from fractile._language.tile import Operand, Shape, Tile, show
from fractile._types.dtypes import DataType, as_dtype, is_float, is_fp8, name_of, width_of
from fractile._types.errors import OperandError


def _operand(term: Term, dtype: DataType, shape: Shape) -> Operand:
    if isinstance(term, Condition):
        term = term.as_index()
    if isinstance(term, Index | RunTimeInt):
        term = backend().integers(term, ())
    if isinstance(term, Tile):
        if is_weak(term) and term.dtype is DataType.DT_FP64 and dtype is not term.dtype:
            term = backend().narrow(term) if is_float(dtype) else cast(term, dtype)
        return backend().broadcast(term, shape)
    if is_float(dtype):
        return float(term)
    if dtype is DataType.DT_BOOL:
        return bool(term)
    if abs(term) == float("inf") or term != term or not fits(int(term), dtype):
        raise OperandError._at(f"{term!r} does not fit {name_of(dtype)}")
    return int(term)


def require_fit(term: Term, dtype: DataType) -> None:
    """A run-time integer must fit the tile that it meets, as a constant must."""
    is_run_time = isinstance(term, Tile | Index | RunTimeInt) and is_number(term)
    if not is_run_time or not is_size(term) or is_float(dtype) or dtype is DataType.DT_BOOL:
        return
    if np.can_cast(name_of(dtype_of(term)), name_of(dtype)):
        return
    number, limits = as_size(term, "a number", saturate=True), np.iinfo(name_of(dtype))
    least, most = bounds(number)
    message = f"{{0}} does not fit {name_of(dtype)}; use ft.cast on the tile or the number"
    if least < limits.min:
        require(number >= limits.min, message, number, fault="shape")
    if most > limits.max:
        require(number <= limits.max, message, number, fault="shape")


def apply(
    function: str,
    operands: Sequence[tuple[Term, DataType]],
    dtype: DataType,
    shape: Shape | None = None,
) -> Tile:
    """Converts each operand to the dtype beside it, and gives a result of ``dtype``."""
    active = backend("an elementwise op")
    from_numbers = shape is None and all(is_number(term) for term, _ in operands)
    is_constant = shape is None and is_float(dtype) and all(is_loose(term) for term, _ in operands)
    if shape is None:
        shapes = [term.shape for term, _ in operands if isinstance(term, Tile)]
        shape = broadcast_shapes(*shapes)
        if shape is None:
            raise OperandError._at(
                f"the shapes {' and '.join(map(show, shapes))} do not broadcast",
                "Add axes with None, or reduce with keepdim=True. Only a compile-time size of 1 "
                "broadcasts.",
            )
    if function not in ("copy", "convert", "select", "bitcast") and is_fp8(operands[0][1]):
        raise OperandError._at(
            f"{name_of(operands[0][1])} is only for storage",
            "Convert it first: ft.cast(x, ft.DT_FP32).",
        )
    if function not in ("copy", "convert"):
        for term, wanted in operands:
            require_fit(term, wanted)
    converted = [(_operand(term, wanted, shape), wanted) for term, wanted in operands]
    result = active.apply(function, converted, shape, dtype)
    result._is_number, result._is_computed = from_numbers, True
    result._is_weak = is_constant and not from_numbers and function not in ("convert", "bitcast")
    return result


def apply_in(dtype: DataType, function: str, *terms: Term) -> Tile:
    """For operands and a result of one dtype."""
    return apply(function, [(term, dtype) for term in terms], dtype)


def cast(x: object, dtype: object) -> Tile:
    """Converts. Floats round to nearest even; to an integer they truncate and saturate, and NaN
    gives 0. Integers wrap."""
    term = as_term(x, "the operand of ft.cast")
    is_unsigned = isinstance(term, int) and not fits(term, DataType.DT_INT64)
    source = DataType.DT_UINT64 if is_unsigned else promote([term])
    result = apply("convert", [(term, source)], as_dtype(dtype))
    result._is_number = False
    return result


def in_dtype(x: Tile, dtype: DataType) -> Tile:
    """``x`` itself if it has that dtype."""
    return x if x.dtype is dtype else cast(x, dtype)


def bitcast(x: object, dtype: object) -> Tile:
    """The same bits as another dtype of the same width."""
    term, wanted = as_term(x, "the operand of ft.bitcast"), as_dtype(dtype)
    own = promote([term]) if width_of(wanted) == 8 else own_dtype(term)
    if width_of(own) != width_of(wanted) or DataType.DT_BOOL in (own, wanted):
        raise OperandError._at(
            f"cannot bitcast {name_of(own)} to {name_of(wanted)}",
            "The two are numbers of one width; ft.cast converts values.",
        )
    result = apply("bitcast", [(term, own)], wanted)
    result._is_number = False
    return result
