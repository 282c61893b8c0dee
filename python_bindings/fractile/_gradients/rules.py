"""The gradients of the primitives that compute. At ties and kinks they are PyTorch's.

Each takes the gradient of the result, which is fp32 or float64, then the result and the operands.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fractile._language.arranging import flip
from fractile._language.backend import Digit, LoopOptions, backend
from fractile._language.creation import zeros
from fractile._language.elementwise import in_dtype
from fractile._language.functions import isnan, sign, where
from fractile._language.index import Size, maximum
from fractile._language.matmul import matmul
from fractile._language.primitives import cos, exp, log, sin
from fractile._language.reductions import prod, sum
from fractile._language.scans import cumprod, cumsum
from fractile._language.shapes import along, broadcast_to, expand_dims, permute, reshape
from fractile._language.tile import Shape, Tile
from fractile._types.dtypes import is_half

_LN2 = math.log(2)
_PLAIN = LoopOptions(None, None, None)


def _share(g: Tile, wins: Any, ties: Any) -> Tile:
    return where(ties, g * 0.5, where(wins, g, 0))


def _by_base(g: Tile, y: Tile, a: Any, b: Any) -> Any:
    if not isinstance(b, Tile):
        return None if b == 0 else g * b * (a if b == 2 else a ** (b - 1))
    return where(b == 0, 0, g * b * a ** (b - 1))


def _by_exponent(g: Tile, y: Tile, a: Any, b: Any) -> Any:
    a = a if isinstance(a, Tile) else zeros((), y.dtype) + a
    return where((a == 0) & (b >= 0), 0, g * y * log(a))


def _same(g: Tile, *_: object) -> Tile:
    return g


# For each operand in turn. A function that is left out is flat, or gives no floats.
ELEMENTWISE: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "copy": (_same,),
    "convert": (_same,),
    "add": (_same, _same),
    "sub": (_same, lambda g, *_: -g),
    "neg": (lambda g, *_: -g,),
    "mul": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "div": (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * y / b),
    "mod": (_same, lambda g, y, a, b: -g * (a // b)),
    "pow": (_by_base, _by_exponent),
    "max": (
        lambda g, y, a, b: _share(g, (a < b) ^ True, a == b),
        lambda g, y, a, b: _share(g, (a > b) ^ True, a == b),
    ),
    "min": (
        lambda g, y, a, b: _share(g, (a > b) ^ True, a == b),
        lambda g, y, a, b: _share(g, (a < b) ^ True, a == b),
    ),
    "select": (None, lambda g, y, c, *_: where(c, g, 0), lambda g, y, c, *_: where(c, 0, g)),
    "abs": (lambda g, y, x: g * where(isnan(x), 0, sign(x)),),
    "exp": (lambda g, y, x: g * y,),
    "flushing_exp": (lambda g, y, x: g * y,),
    "exp2": (lambda g, y, x: g * y * _LN2,),
    "expm1": (lambda g, y, x: g * (y + 1),),
    "log": (lambda g, y, x: g / x,),
    "log2": (lambda g, y, x: g / (x * _LN2),),
    "log1p": (lambda g, y, x: g / (x + 1),),
    "sqrt": (lambda g, y, x: g / (y * 2),),
    "sin": (lambda g, y, x: g * cos(x),),
    "cos": (lambda g, y, x: -g * sin(x),),
    "tanh": (lambda g, y, x: g * (1 - y * y),),
    "erf": (lambda g, y, x: g * (2 / math.sqrt(math.pi)) * exp(-x * x),),
}
FLAT = ("floordiv", "round", "floor", "ceil", "trunc")


def of_reduction(g: Tile, y: Tile, function: str, x: Tile, axes: Sequence[int]) -> Any:
    g, y = expand_dims(g, axes), expand_dims(y, axes)
    if function == "add":
        return broadcast_to(g, x.shape)
    if function != "mul":
        wins = x == y
        return where(wins, g / sum(in_dtype(wins, g.dtype), axes, keepdim=True), g * 0)
    is_zero = x == 0
    others = sum(in_dtype(is_zero, g.dtype), axes, keepdim=True) - in_dtype(is_zero, g.dtype)
    factors = where(is_zero, 1, x)
    return where(others > 0, 0, g * prod(factors, axes, keepdim=True) / factors)


def of_scan(g: Tile, y: Tile, function: str, x: Tile, axis: int) -> Any:
    def from_the_end(terms: Tile) -> Tile:
        return flip(cumsum(flip(terms, axis), axis), axis)

    if function == "add":
        return from_the_end(g)
    # Past a row's first zero every product is 0, and only that zero has a gradient.
    zeros_so_far = cumsum(in_dtype(x == 0, g.dtype), axis)
    factors = where((x == 0) & (zeros_so_far == 1), 1, x)
    at_zero = where(x == 0, from_the_end(g * cumprod(factors, axis)), 0)
    return where(zeros_so_far == 0, from_the_end(g * y) / x, where(zeros_so_far == 1, at_zero, 0))


def of_matmul(g: Tile, a: Tile, b: Tile, side: int, shape: Shape) -> Tile:
    """``shape`` is the operand's before its batch axes were broadcast. If it has none, the batch
    joins the sum."""
    dtype = g.dtype
    if a.dtype is b.dtype and is_half(a.dtype) and backend().target_kind == "cube":
        g = in_dtype(g, a.dtype)
    if side == 0:
        return matmul(g, b, dtype, b_trans=True)
    if len(shape) == 2 and a.ndim > 2:
        rows = math.prod(a.shape[:-1])
        a, g = (reshape(own, (rows, own.shape[-1])) for own in (a, g))
    return matmul(a, g, dtype, a_trans=True)


def of_unfold(
    g: Tile, shape: Shape, offsets: Sequence[int], axes: Sequence[Sequence[Digit]]
) -> Tile:
    """Along each axis of the source the last digit is a slice, and the others are loops."""
    digits = [digit for axis in axes for digit in axis]
    sliced = {digit.axis: i for i, digit in enumerate(digits)}
    g = reshape(g, [digit.values for digit in digits])
    before = [max(-offset, 0) for offset in offsets]
    reaches: list[Size] = [offset + 1 for offset in offsets]
    for axis, step, values in digits:
        reaches[axis] += (values - 1) * step
    padded = zeros(
        [n + maximum(a, b) for n, a, b in zip(before, shape, reaches, strict=True)], g.dtype
    )

    def add(part: Tile, starts: list[Size], left: list[int]) -> None:
        if left:
            (axis, step, values), rest = digits[left[-1]], left[:-1]

            def tap(i: Size) -> None:
                moved = [own + i * step * (a == axis) for a, own in enumerate(starts)]
                add(along(part, left[-1], i), moved, rest)

            backend().repeat(values, _PLAIN, tap)
            return
        target, kept = padded, sorted(sliced.values())
        for axis, start in enumerate(starts):
            _, step, values = digits[sliced[axis]]
            target = along(target, axis, slice(start, start + (values - 1) * step + 1, step))
        target += permute(part, [kept.index(sliced[axis]) for axis in range(len(shape))])

    starts: list[Size] = [a + b for a, b in zip(offsets, before, strict=True)]
    add(g, starts, [i for i in range(len(digits)) if i not in sliced.values()])
    return padded[tuple(slice(n, n + size) for n, size in zip(before, shape, strict=True))]
