"""``ft.ops.matmul``."""

from collections.abc import Callable, Mapping
from typing import Any

import fractile as ft
from fractile._annotations import Fixed
from fractile._dtypes import DataType, as_dtype, is_float, name_of
from fractile._errors import OperandError
from fractile._language.elementwise import in_dtype
from fractile._language.promotion import as_term, dtype_of, join
from fractile._language.tile import Tile
from fractile._operands import Choice
from fractile._tensors import describe
from fractile.ops._define import (
    Input,
    Optional,
    Term,
    leading,
    op,
    require_broadcast,
    require_shape,
)

# Each class of row counts is compiled apart, so that a compilation holds few plans.
_ROWS = (1, 4, 8, 12, 16)

_SCALES = ("a_scale", "b_scale")
_TERMS = ("bias", "c", "alpha", "beta", *_SCALES)

# Integers that int32 does not hold.
_WIDE = (DataType.DT_UINT32, DataType.DT_INT64, DataType.DT_UINT64)

# Left as it is, a factor costs nothing.
_ONE = Fixed(1)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """Rows and batches vary; K and N do not."""
    has_columns = ranks.get("b") != 1
    variations: dict[str, Choice] = {
        name: leading(rank, static=has_columns) for name, rank in ranks.items()
    }
    variations["b"] = leading(ranks.get("b", 0), static=2)
    matrix = (None, _ROWS) if values["a_trans"] else (_ROWS, None)
    batch = leading(ranks.get("a", 0) - 2, static=0) or ()
    variations["a"] = batch + matrix if ranks.get("a", 0) > 1 else None
    # Unless the result can be an integer, 2 and 2.5 share a compilation.
    if "a" in ranks and is_float(describe("a", values["a"]).dtype):
        variations |= {name: ft.DT_FP32 for name in _TERMS if name not in ranks}
    return variations | {name: ft.DT_FP32 for name in _SCALES if name not in ranks}


def _activation(act: object, approximate: bool) -> Callable[[Tile], Tile]:
    functions: dict[object, Callable[[Tile], Tile]] = {
        None: lambda x: x,
        "none": lambda x: x,
        "relu": ft.relu,
        "gelu": lambda x: ft.gelu(x, approximate),
        "silu": ft.silu,
        "sigmoid": ft.sigmoid,
    }
    if not isinstance(act, str | None) or act not in functions:
        raise OperandError._at(
            f"act={act!r} is not an activation", f"Use one of {', '.join(map(repr, functions))}."
        )
    return functions[act]


def _result_dtype(
    operands: DataType, sums: DataType, out_dtype: object, out: Tile | None
) -> DataType:
    default = operands if is_float(operands) else sums
    dtype = (default if out is None else out.dtype) if out_dtype is None else as_dtype(out_dtype)
    if out is not None and dtype is not out.dtype:
        raise OperandError._at(f"out_dtype is {name_of(dtype)}, but 'out' is {name_of(out.dtype)}")
    if not is_float(dtype) and (is_float(sums) or dtype not in (ft.DT_INT32, ft.DT_INT64)):
        raise OperandError._at(
            f"this matmul cannot give {name_of(dtype)}: its sums are {name_of(sums)}",
            "Ask for a float dtype, or narrow int32 sums with ft.ops.requant.",
        )
    return dtype


@op(_axes)
def matmul(
    a: Input,
    b: Input,
    *,
    bias: Term = None,
    c: Term = None,
    alpha: Term = _ONE,
    beta: Term = _ONE,
    act: str | None = None,
    approximate: bool = False,
    fast_act: bool = False,
    a_scale: Term = None,
    b_scale: Term = None,
    a_trans: bool = False,
    b_trans: bool = False,
    out_dtype: object = None,
    out: Optional = None,
) -> Tile:
    """``act(alpha * (a @ b) / (a_scale * b_scale) + bias + beta * c)``, rounded once.

    The terms are numbers, or broadcast to the result. Where ``beta`` is 0, ``c`` has no effect.
    ``out`` may be ``c``. ``fast_act`` allows an error of 1e-3, which no activation needs.

    Integer operands give exact int32 if every term is an integer, no scale is given, and ``act``
    is none or ReLU. Otherwise they give fp32.
    """
    activation = _activation(act, approximate)
    y = ft.matmul(a, b, ft.DT_FP32 if is_float(a.dtype) else None, a_trans=a_trans, b_trans=b_trans)
    terms = dict(zip(_TERMS, (bias, c, alpha, beta, a_scale, b_scale), strict=True))
    for name, term in terms.items():
        require_broadcast(name, term, y.shape)
    given = [as_term(term) for term in (y, *terms.values()) if term is not None]
    is_exact = act in (None, "none", "relu") and a_scale is None and b_scale is None
    is_exact = is_exact and not any(is_float(dtype_of(term)) for term in given)
    sums = ft.DT_INT32 if is_exact else ft.DT_FP32
    dtype = _result_dtype(join(a.dtype, b.dtype), sums, out_dtype, out)
    is_wide = any(isinstance(x, Tile) and not x._is_number and x.dtype in _WIDE for x in given)
    working = ft.DT_INT64 if is_exact and (is_wide or dtype is ft.DT_INT64) else sums

    def converted(term: Any) -> Any:
        """A number is left to the arithmetic, which checks that it fits."""
        return in_dtype(term, working) if isinstance(term, Tile) and not term._is_number else term

    y = converted(y)
    factor = None if alpha is _ONE or alpha is None else converted(alpha)
    for scale in (a_scale, b_scale):
        if scale is not None:
            factor = (1.0 if factor is None else factor) / ft.cast(scale, ft.DT_FP32)
    if factor is not None:
        y = y * factor
    if bias is not None:
        y = y + converted(bias)
    if c is not None and (beta is _ONE or beta is None):
        y = y + converted(c)
    elif c is not None:
        y = y + ft.where(beta == 0, 0, converted(beta) * ft.cast(c, working))
    y = activation(in_dtype(y, working))

    if out is None:
        return in_dtype(y, dtype)
    require_shape("out", out.shape, y.shape)
    out[...] = y if is_float(dtype) == is_float(working) else ft.cast(y, dtype)
    return out
