"""How eager converts an op's operands before it computes.

Beside a half float, an integer tensor, an fp32 one without axes or a Python number is mostly
rounded to that type first, so ``x + 70000`` is infinite.
"""

from typing import Any

import torch

import fractile as ft
from fractile._language.sizes import is_one
from fractile._language.tile import Tile
from fractile._torch.lowerings import LOWERINGS, Role, wide
from fractile._types.dtypes import DataType

aten = torch.ops.aten

_MASKS = {(aten.where.self, 0), (aten.masked_fill.Scalar, 1)}
# A second operand of one element keeps fp32's range and precision.
_SCALINGS = (aten.mul, aten.div)
# These round Python's numbers too.
_ROUNDING = (
    *(aten.add, aten.sub, aten.rsub, aten.maximum, aten.minimum),
    *(aten.clamp, aten.clamp_min, aten.hardtanh, aten.where, aten.masked_fill),
)


def _rounds(op: Any, place: int | str, x: Any) -> bool:
    family = getattr(op, "overloadpacket", None)
    if family in _SCALINGS:
        return place == 0 or (isinstance(x, Tile) and not all(map(is_one, x.shape)))
    if not isinstance(x, Tile):
        return family in _ROUNDING and x is not None
    is_norm = family is aten._native_batch_norm_legit_no_training
    return LOWERINGS[op].role is Role.ARITHMETIC and not is_norm


def converted(op: Any, place: int | str, x: Any, own: DataType | None, result: DataType) -> Any:
    """The argument at ``place`` as the lowering takes it. ``own`` is its dtype in PyTorch."""
    if LOWERINGS[op].role is Role.PRODUCT or (op, place) in _MASKS:
        return x
    if result in (own, ft.DT_FP32) or not _rounds(op, place, x):
        return wide(x)
    return wide(ft.cast(wide(x) if isinstance(x, Tile) else float(x), result))
