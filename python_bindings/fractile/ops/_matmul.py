"""``ft.ops.matmul``."""

from collections.abc import Mapping
from typing import Any

import fractile as ft
from fractile._jit.operands import Choice
from fractile._language.elementwise import in_dtype
from fractile._language.matmul import sums_of_products
from fractile._language.promotion import join
from fractile._language.tile import Tile
from fractile._types.annotations import Fixed
from fractile._types.dtypes import as_dtype, is_float, name_of
from fractile._types.errors import OperandError
from fractile._types.tensors import describe
from fractile.ops._define import (
    Input,
    Optional,
    Term,
    leading,
    op,
    require_broadcast,
    require_shape,
)
from fractile.ops._epilogue import Precision, activation, keeps_integers

# Each class of row counts is compiled apart, so that a compilation holds few plans.
ROW_CLASSES = (1, 4, 8, 12, 16)

_SCALES = ("a_scale", "b_scale")
_TERMS = ("bias", "c", "alpha", "beta", *_SCALES)

# Left as it is, a factor costs nothing.
_ONE = Fixed(1)


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """Rows and batches vary; K and N do not."""
    has_columns = ranks.get("b") != 1
    variations: dict[str, Choice] = {
        name: leading(rank, static=has_columns) for name, rank in ranks.items()
    }
    variations["b"] = leading(ranks.get("b", 0), static=2)
    matrix = (None, ROW_CLASSES) if values["a_trans"] else (ROW_CLASSES, None)
    batch = leading(ranks.get("a", 0) - 2, static=0) or ()
    variations["a"] = batch + matrix if ranks.get("a", 0) > 1 else None
    # Unless the result can be an integer, 2 and 2.5 share a compilation.
    if "a" in ranks and is_float(describe("a", values["a"]).dtype):
        variations |= {name: ft.DT_FP64 for name in _TERMS if name not in ranks}
    return variations | {name: ft.DT_FP64 for name in _SCALES if name not in ranks}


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
    ``out`` may be ``c``. ``fast_act`` is accepted, and the activation is always the exact one.

    Integer operands give exact int32 if every term is an integer, no scale is given, and ``act``
    is none or ReLU. Otherwise they give fp32.
    """
    activate = activation(act, approximate)
    terms = dict(zip(_TERMS, (bias, c, alpha, beta, a_scale, b_scale), strict=True))
    is_exact = keeps_integers(act) and a_scale is None and b_scale is None
    wanted = out.dtype if out_dtype is None and out is not None else out_dtype
    if out is not None and as_dtype(wanted) is not out.dtype:
        raise OperandError._at(
            f"out_dtype is {name_of(as_dtype(wanted))}, but 'out' is {name_of(out.dtype)}"
        )
    given = [term for term in terms.values() if term is not _ONE]
    precision = Precision.choose(join(a.dtype, b.dtype), given, is_exact, wanted)
    y = sums_of_products(a, b, precision.is_wide, a_trans=a_trans, b_trans=b_trans)
    for name, term in terms.items():
        require_broadcast(name, term, y.shape)
    working, converted = precision.working, precision.converted
    y = precision.converted_sums(y, a.shape[-2 if a_trans else -1])
    factor = None if alpha is _ONE or alpha is None else converted(alpha)
    for scale in (a_scale, b_scale):
        if scale is not None:
            factor = (1.0 if factor is None else factor) / ft.cast(scale, working)
    if factor is not None:
        y = y * factor
    if bias is not None:
        y = y + converted(bias)
    if c is not None and (beta is _ONE or beta is None):
        y = y + converted(c)
    elif c is not None:
        # A finite ``c`` stays in the product, where it is the gradient of ``beta``.
        addend = ft.cast(c, working)
        y = y + converted(beta) * ft.where((beta == 0) & ~ft.isfinite(addend), 0, addend)
    y = activate(in_dtype(y, working))

    if out is None:
        return in_dtype(y, precision.result)
    require_shape("out", out.shape, y.shape)
    out[...] = precision.storable(y)
    return out
