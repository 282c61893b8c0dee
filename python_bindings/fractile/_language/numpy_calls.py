"""What NumPy's own functions, and the methods of its arrays, do to tiles."""

import difflib
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fractile._language import (
    arithmetic,
    arranging,
    creation,
    functions,
    lookups,
    ordering,
    primitives,
    reductions,
    scans,
    shapes,
    statistics,
)
from fractile._language.einsum import einsum
from fractile._language.elementwise import cast
from fractile._language.keywords import PYTORCH_KEYWORDS
from fractile._language.matmul import matmul
from fractile._language.promotion import as_terms
from fractile._language.subscripts import refuse_open_shape
from fractile._language.tile import Tile, as_tile
from fractile._types.dtypes import DataType
from fractile._types.errors import CompileError, OperandError

_Function = Callable[..., Any]

# Through Python's operators, so that indices stay indices.
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv",
    "floor_divide": "floordiv", "remainder": "mod", "power": "pow", "negative": "neg",
    "positive": "pos", "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor",
    "invert": "invert", "left_shift": "lshift", "right_shift": "rshift", "less": "lt",
    "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq", "not_equal": "ne",
}  # fmt: skip

_SAME_NAMES = {
    arranging: "split flip roll repeat tril triu pad",
    creation: "zeros_like ones_like full_like",
    functions: "maximum minimum clip sign isnan isinf isfinite",
    lookups: "take_along_axis",
    ordering: "sort argsort",
    primitives: " ".join(primitives.MEANINGS),
    reductions: "sum prod mean amax amin argmax argmin",
    scans: "cumsum cumprod",
    shapes: "reshape broadcast_to concatenate stack swapaxes moveaxis squeeze expand_dims",
    statistics: "any all var std",
}

# NumPy's third argument of these is not `keepdims`.
_REDUCTIONS = [
    "sum",
    "prod",
    "mean",
    "max",
    "min",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "any",
    "all",
    "var",
    "std",
]
_OPEN_SHAPES = [
    "nonzero",
    "flatnonzero",
    "argwhere",
    "unique",
    "compress",
    "extract",
    "bincount",
    "trim_zeros",
]
_KEYWORDS = {"a_min": "min", "a_max": "max", "newshape": "shape", "correction": "ddof"}
_NEAREST = {
    "linalg.norm": "np.sqrt(np.sum(x * x, axis))",
    "median": "np.sort",
    "partition": "ft.topk",
    "argpartition": "ft.topk",
    "tensordot": "np.einsum",
    "tile": "np.concatenate or np.broadcast_to",
    "hstack": "np.concatenate",
    "vstack": "np.concatenate",
    "diff": "slices, as in x[1:] - x[:-1]",
    "add.reduce": "np.sum",
    "add.accumulate": "np.cumsum",
    "maximum.reduce": "np.max",
    "minimum.reduce": "np.min",
    "log10": "np.log",
}


def _operator(name: str) -> _Function:
    def function(*operands: object) -> Any:
        are_plain = any(isinstance(each, np.ndarray | np.generic) for each in operands)
        return getattr(operator, name)(*(as_terms(*operands) if are_plain else operands))

    return function


def _logical(function: _Function) -> _Function:
    return lambda *operands: function(*(cast(each, DataType.DT_BOOL) for each in operands))


def _where(condition: object, *choices: object) -> Tile:
    if not choices:
        refuse_open_shape("np.where with one argument")
    return functions.where(condition, *choices)


def _dot(a: Tile, b: Tile) -> Tile:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return arithmetic.multiply(a, b)
    if b.ndim > 2:
        raise OperandError._at(
            "np.dot takes a right operand of up to two axes", "Use `@` or np.einsum."
        )
    return matmul(a, b)


def _outer(a: Any, b: Any) -> Tile:
    return arithmetic.multiply(a.ravel()[:, None], b.ravel())


def _astype(x: Tile, dtype: object, copy: bool = True) -> Tile:
    return x if not copy and x.dtype == dtype else cast(x, dtype)


_FUNCTIONS: dict[str, _Function] = {
    **{name: _operator(own) for name, own in _OPERATORS.items()},
    **{
        name: getattr(module, name)
        for module, names in _SAME_NAMES.items()
        for name in names.split()
    },
    **{
        f"logical_{name}": _logical(getattr(arithmetic, f"bitwise_{name}"))
        for name in ("and", "or", "xor")
    },
    "logical_not": _logical(lambda x: x ^ True),
    "absolute": functions.abs,
    "fabs": functions.abs,
    "rint": primitives.round,
    "around": primitives.round,
    "square": lambda x: x * x,
    "max": reductions.amax,
    "min": reductions.amin,
    "matmul": lambda a, b: matmul(a, b),
    "dot": _dot,
    "outer": _outer,
    "einsum": einsum,
    "where": _where,
    "add.at": lookups.add_at,
    "take": lambda x, indices, axis=None: lookups.take(x, indices, axis),
    "empty_like": lambda x, dtype=None, *, shape=None: creation.empty_like(x, shape, dtype),
    "transpose": lambda x, axes=None: x.T if axes is None else shapes.permute(x, axes),
    "matrix_transpose": lambda x: x.mT,
    "ravel": lambda x: shapes.flattened(x, None)[0],
    "astype": _astype,
    "copy": lambda x: +x,
    "shape": lambda x: getattr(x, "shape", ()),
    "ndim": lambda x: getattr(x, "ndim", 0),
    "size": lambda x, axis=None: x.size if axis is None else x.shape[axis],
}


def _find(name: str) -> _Function:
    if name in _OPEN_SHAPES:
        refuse_open_shape(f"np.{name}")
    if name not in _FUNCTIONS:
        (close,) = difflib.get_close_matches(name.rpartition(".")[2], _FUNCTIONS, 1, 0)
        nearest = _NEAREST.get(name, f"np.{close}")
        raise CompileError._at(
            f"NumPy's {name} cannot run inside a kernel", f"The nearest that can is {nearest}."
        )
    return _FUNCTIONS[name]


def _require_fit(
    name: str, function: _Function, args: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    renamed = hasattr(function, "__wrapped__")
    names = {PYTORCH_KEYWORDS.get(key, key) if renamed else key: None for key in keywords}
    try:
        if name in _REDUCTIONS and len(args) > 2:
            raise TypeError("only the axis goes by position")
        inspect.signature(function).bind(*args, **names)
    except TypeError as error:
        raise CompileError._at(
            f"NumPy's {name} cannot take these arguments inside a kernel: {error}"
        ) from None


def call(name: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    function = _find(name)
    given = {_KEYWORDS.get(key, key): value for key, value in keywords.items()}
    out = given.pop("out", None)
    out = out[0] if isinstance(out, tuple) else out
    if isinstance(args[0] if name == "add.at" else out, np.ndarray):
        raise OperandError._at(
            "an array that NumPy made is a constant, and a tile cannot be written into it",
            "Make it with ft.zeros, or with np.zeros_like of a tile.",
        )
    _require_fit(name, function, args, given)
    result = function(*args, **given)
    if out is None:
        return result
    as_tile(out, "out").move(result)
    return out
