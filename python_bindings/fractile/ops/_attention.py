"""``ft.ops.attention``."""

from collections.abc import Mapping
from typing import Annotated, Any

import fractile as ft
from fractile._jit.operands import Choice
from fractile._language.backend import backend, with_rule
from fractile._language.tile import Tile
from fractile._types.dtypes import is_float
from fractile.ops._attending.gradient import Gradients, add_gradients
from fractile.ops._attending.problem import Problem
from fractile.ops._define import ANY, Input, Optional, op


def _axes(ranks: Mapping[str, int], values: Mapping[str, Any]) -> Mapping[str, Choice]:
    """Batches and sequences vary; heads, their widths and the size of a page do not."""
    fixed = {"mask": [-3], "lengths": [], "block_table": []}
    if "block_table" in ranks:
        fixed["k"] = fixed["v"] = [-3, -2, -1]
    return {
        name: tuple(None if axis in fixed.get(name, [-3, -1]) else ANY for axis in range(-rank, 0))
        for name, rank in ranks.items()
    }


def _attend(with_lse: bool, *arguments: Any) -> tuple[Tile, Tile | None]:
    problem = Problem(*arguments)
    q, v = problem.q, problem.v
    out = ft.empty_like(ft.zeros((), q.dtype), (*problem.heads, q.shape[-2], v.shape[-1]))
    lse = ft.empty(out.shape[:-1], problem.working) if with_lse else None
    problem.attend(out, lse)
    return out, lse


def _rule(args: Any, results: Any, cotangents: Any) -> tuple[Any, ...]:
    problem, mask = Problem(*args), args[3]
    dq, dk, dv = (ft.zeros(x.shape, problem.working) for x in args[:3])
    dmask = (
        ft.zeros(mask.shape, problem.working) if mask is not None and is_float(mask.dtype) else None
    )
    dscale = ft.zeros((), problem.working)
    add_gradients(problem, results, cotangents, Gradients(dq, dk, dv, dmask, dscale))
    return dq, dk, dv, dmask, None, dscale, None, None


@with_rule(_rule)
def _attend_for_gradient(
    q: Tile, k: Tile, v: Tile, mask: Any, causal: Any, scale: Any, window: Any, lengths: Any
) -> tuple[Tile, Tile | None]:
    return _attend(True, q, k, v, mask, causal, scale, window, lengths)


@op(_axes, cube=2)
def attention(
    q: Input,
    k: Input,
    v: Input,
    *,
    mask: Optional = None,
    causal: bool | str = False,
    scale: Annotated[Any, ft.Scalar(ft.DT_FP64) | None] = None,
    window: int | None = None,
    lengths: Optional = None,
    block_table: Optional = None,
    return_lse: bool = False,
) -> Tile | tuple[Tile, Tile]:
    """PyTorch's ``scaled_dot_product_attention``, in memory linear in the sequences.

    Operands are ``[..., heads, sequence, width]``, and key heads may divide query heads. A
    boolean ``mask`` keeps what is true; a float one is added. ``causal="lower_right"`` aligns the
    last query with the last key in use. A fully masked row gives 0.

    With ``causal``, a query sees its last ``window`` keys. ``lengths`` has the keys in use for
    each batch entry. ``block_table`` lists each entry's pages, and ``k`` and ``v`` are then
    ``[all pages, key heads, page size, width]``. ``return_lse`` also gives the logarithm of each
    query's sum of exponentials.
    """
    arguments = q, k, v, mask, causal, scale, window, lengths
    if backend().follows_rules and block_table is None:
        out, lse = _attend_for_gradient(*arguments)
    else:
        out, lse = _attend(return_lse, *arguments, block_table)
    return (out, lse) if return_lse and lse is not None else out
