"""``ft.ops.matmul``."""

from collections.abc import Callable, Mapping
from typing import Any

import fractile as ft
from fractile._annotations import Fixed, Variation
from fractile._dtypes import as_dtype, is_float, name_of
from fractile._errors import OperandError
from fractile._language.elementwise import in_dtype
from fractile._language.promotion import join
from fractile._language.tile import Tile
from fractile.ops._define import (
    Input,
    Optional,
    Term,
    leading,
    op,
    require_broadcast,
    require_shape,
)

# Each class of row counts is compiled apart, so that no compilation holds several plans.
_ROWS = (1, 4, 8, 12, 16)

# Left as it is, a factor costs nothing.
_ONE = Fixed(1)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Variation]:
    """Rows and batches vary; K and N do not."""
    has_columns = ranks.get("b") != 1
    variations = {name: leading(rank, static=has_columns) for name, rank in ranks.items()}
    variations["b"] = leading(ranks.get("b", 0), static=2)
    matrix = (None, _ROWS) if values["a_trans"] else (_ROWS, None)
    batch = leading(ranks.get("a", 0) - 2, static=0) or ()
    variations["a"] = batch + matrix if ranks.get("a", 0) > 1 else None
    return variations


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
    """
    y = ft.matmul(a, b, ft.DT_FP32, a_trans=a_trans, b_trans=b_trans)
    terms = {
        "bias": bias,
        "c": c,
        "alpha": alpha,
        "beta": beta,
        "a_scale": a_scale,
        "b_scale": b_scale,
    }
    for name, term in terms.items():
        require_broadcast(name, term, y.shape)

    factor = None if alpha is _ONE else alpha
    for scale in (a_scale, b_scale):
        if scale is not None:
            factor = (1.0 if factor is None else factor) / ft.cast(scale, ft.DT_FP32)
    if factor is not None:
        y = y * factor
    if bias is not None:
        y = y + bias
    if c is not None:
        y = y + (c if beta is _ONE else ft.where(beta == 0, 0, beta * ft.cast(c, ft.DT_FP32)))
    y = _activation(act, approximate)(y)

    default = join(a.dtype, b.dtype) if out is None else out.dtype
    dtype = default if out_dtype is None else as_dtype(out_dtype)
    if not is_float(dtype) or (out is not None and dtype is not out.dtype):
        raise OperandError._at(
            f"a matmul of floats cannot give {name_of(dtype)} here",
            "out_dtype and 'out' have a float dtype, and the same one.",
        )
    if out is None:
        return in_dtype(y, dtype)
    require_shape("out", out.shape, y.shape)
    out[...] = y
    return out
