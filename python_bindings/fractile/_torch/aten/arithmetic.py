"""Elementwise ops.

Beside a half float, eager mostly rounds an integer tensor, an fp32 one without axes or a Python
number to that type first, so ``x + 70000`` is infinite.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions

import fractile as ft
from fractile._language.index import require
from fractile._language.sizes import as_size
from fractile._language.tile import Tile
from fractile._torch.aten.rules import constant, need, rule
from fractile._torch.aten.values import Like
from fractile._torch.graph import maps, sizes, views
from fractile._torch.graph.maps import apply, map_op, working
from fractile._torch.graph.nodes import (
    Node,
    Op,
    Role,
    UnsupportedError,
    assume_other_than,
    make_many,
    number,
)
from fractile._types.dtypes import is_float

_POW = map_op("pow", operator.pow)


def as_node(size: Any) -> Node:
    """A number that depends on dynamic sizes."""
    if size.is_integer:
        return number(size)
    if isinstance(size, functions.ToFloat):
        return as_node(size.args[0])
    if size.is_Number:
        return maps.full(float(size), (), torch.float32)
    folds = {
        sympy.Add: maps.ADD,
        sympy.Mul: maps.MUL,
        sympy.Pow: _POW,
        functions.FloatPow: _POW,
        **dict.fromkeys([functions.IntTrueDiv, functions.FloatTrueDiv], maps.DIV),
    }
    if type(size) not in folds and getattr(size, "_torch_handler_name", "") != "sqrt":
        raise UnsupportedError(f"the number {size} does not follow from the inputs' shapes")
    if folds.get(type(size)) is maps.DIV:
        divisor = size.args[1].replace(functions.ToFloat, lambda own: own)
        assume_other_than(1 if divisor.is_number else sympy.nsimplify(divisor), 0)
    terms = [maps.cast(as_node(own), torch.float32) for own in size.args]
    if type(size) not in folds:
        return maps.arithmetic(_POW, terms[0], 0.5)
    return functools.reduce(functools.partial(maps.arithmetic, folds[type(size)]), terms)


def converted(x: Any, dtype: torch.dtype) -> Any:
    if isinstance(x, sympy.Basic):
        x = as_node(x)
    if isinstance(x, Node):
        return maps.cast(x, dtype)
    need(not isinstance(x, complex), "it has a complex number")
    return None if x is None else maps.literal(x, dtype)


def _tensor(x: Any, dtype: torch.dtype) -> Node:
    own = converted(x, dtype)
    return own if isinstance(own, Node) else maps.full(own, (), dtype)


def _promoted(a: Any, b: Any) -> torch.dtype:
    def stand_in(x: Any) -> Any:
        if isinstance(x, Node):
            return torch.empty((1,) * min(x.ndim, 1), dtype=x.dtype, device="meta")
        return (1 if x.is_integer else 1.0) if isinstance(x, sympy.Basic) else x

    return torch.result_type(stand_in(a), stand_in(b))


def _converting(names: str, function: Callable[..., Any]) -> None:
    """An op whose operands all take the dtype of its result."""
    op = map_op(names.split()[0].strip("_").partition(".")[0], function)

    @rule(names)
    def _(like: Like, x: Any, *rest: Any) -> Node:
        return maps.arithmetic(
            op, _tensor(x, like.dtype), *(converted(y, like.dtype) for y in rest)
        )


def _testing(names: str, function: Callable[..., Any], dtype: torch.dtype | None = None) -> None:
    op = map_op(names.split()[0], function)

    @rule(names)
    def _(like: Like, x: Any, *rest: Any) -> Node:
        common = dtype or (_promoted(x, *rest) if rest else x.dtype)
        return apply(op, like.dtype, _tensor(x, common), *(converted(y, common) for y in rest))


def _whole(function: Callable[[Tile], Tile]) -> Callable[[Tile], Tile]:
    return lambda x: function(x) if is_float(x.dtype) else x


def _hard_sigmoid(x: Any) -> Any:
    return ft.clip(x + 3, 0, 6) / 6


def _sign(x: Tile) -> Any:
    return x if x.dtype is ft.DT_BOOL else ft.where(ft.isnan(x), 0, ft.sign(x))


_SAME_NAMES = (
    "abs cos erf exp exp2 expm1 log log1p log2 maximum minimum relu sigmoid silu sin sqrt tanh"
)
for _name in _SAME_NAMES.split():
    _converting(_name, getattr(ft, _name))
for _name in ("floor", "ceil", "trunc", "round.default"):
    _converting(_name, _whole(getattr(ft, _name.partition(".")[0])))
_OTHERS: dict[str, Callable[..., Any]] = {
    "rsqrt": ft.rsqrt,
    "neg": operator.neg,
    "reciprocal": lambda x: 1 / x,
    "sign sgn": _sign,
    "tan": lambda x: ft.sin(x) / ft.cos(x),
    "log10": lambda x: ft.log(x) * (1 / math.log(10)),
    "hardsigmoid": _hard_sigmoid,
    "hardswish": lambda x: x * _hard_sigmoid(x),
    "bitwise_not": operator.invert,
    "bitwise_and __and__": operator.and_,
    "bitwise_or __or__": operator.or_,
    "bitwise_xor __xor__": operator.xor,
    "bitwise_left_shift __lshift__": operator.lshift,
    "bitwise_right_shift __rshift__": operator.rshift,
}
for _name, _function in _OTHERS.items():
    _converting(_name, _function)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _testing(_name, getattr(operator, _name))
for _name in ("isnan", "isinf"):
    _testing(_name, getattr(ft, _name))
_testing("logical_not", operator.invert, torch.bool)
for _name in ("and", "or", "xor"):
    _testing(f"logical_{_name}", getattr(operator, f"__{_name}__"), torch.bool)


def _sum(op: Op, dtype: torch.dtype, a: Any, b: Any, alpha: Any) -> Node:
    a, b = _tensor(a, dtype), converted(b, dtype)
    if constant(alpha, "alpha") != 1:
        b = maps.arithmetic(maps.MUL, _tensor(b, dtype), converted(alpha, dtype))
    return maps.arithmetic(op, a, b)


@rule("add")
def _add(like: Like, a: Any, b: Any, alpha: Any = 1) -> Node:
    return _sum(maps.ADD, like.dtype, a, b, alpha)


@rule("sub")
def _subtract(like: Like, a: Any, b: Any, alpha: Any = 1) -> Node:
    return _sum(maps.SUB, like.dtype, a, b, alpha)


@rule("rsub")
def _subtract_from(like: Like, a: Any, b: Any, alpha: Any = 1) -> Node:
    return _sum(maps.SUB, like.dtype, b, a, alpha)


def _factor(x: Any, dtype: torch.dtype) -> Any:
    """A second operand of one element keeps fp32's range and precision."""
    is_single = not isinstance(x, Node) or (sizes.product(x.shape) == 1 and x.dtype is not dtype)
    return converted(x, working(dtype) if is_single else dtype)


@rule("mul")
def _multiply(like: Like, a: Any, b: Any) -> Node:
    return maps.arithmetic(maps.MUL, _tensor(a, like.dtype), _factor(b, like.dtype))


def _assert(outs: object, holds: Tile, message: str) -> None:
    misses = as_size(ft.sum(holds == 0), "a count", saturate=True)
    require(misses == 0, message.replace("{", "(").replace("}", ")"))


def _checked_divisor(outs: list[Tile], divisor: Tile) -> None:
    _assert(None, divisor, "an integer is divided by 0")
    outs[0][...] = divisor


_ASSERT = Op("assert", Role.WHOLE, _assert)
_DIVISOR = Op("divisor", Role.WHOLE, _checked_divisor)


@rule("_assert_async")
def _assert_async(like: None, holds: Node, message: str = "an assertion fails") -> Node:
    return make_many(_ASSERT, (holds, message), ())


def _fmod(a: Tile, b: Any) -> Any:
    if not is_float(a.dtype):
        return ft.where((a % b != 0) & ((a < 0) != (b < 0)), a % b - b, a % b)
    return ft.where(a < 0, -(-a % abs(b)), a % abs(b))


def _truncated(a: Tile, b: Any) -> Any:
    return ft.trunc(a / b) if is_float(a.dtype) else (a - _fmod(a, b)) // b


_QUOTIENTS = {
    None: maps.DIV,
    "floor": map_op("floor_divide", operator.floordiv),
    "trunc": map_op("trunc_divide", _truncated),
}
_REMAINDER, _FMOD = map_op("remainder", operator.mod), map_op("fmod", _fmod)


def _divided(op: Op, a: Any, b: Any, dtype: torch.dtype) -> Node:
    divisor = _factor(b, dtype) if op in _QUOTIENTS.values() else converted(b, dtype)
    if not dtype.is_floating_point and (isinstance(divisor, Node) or divisor == 0):
        divisor = _tensor(divisor, dtype)
        divisor = make_many(_DIVISOR, (divisor,), divisor.types)
    return maps.arithmetic(op, _tensor(a, dtype), divisor)


@rule("div")
def _divide(like: Like, a: Any, b: Any, rounding_mode: str | None = None) -> Node:
    return _divided(_QUOTIENTS[rounding_mode], a, b, like.dtype)


rule("floor_divide")(lambda like, a, b: _divide(like, a, b, "floor"))
rule("remainder")(lambda like, a, b: _divided(_REMAINDER, a, b, like.dtype))
rule("fmod")(lambda like, a, b: _divided(_FMOD, a, b, like.dtype))

_ROOTS = {0.5: map_op("sqrt", ft.sqrt), -0.5: maps.RSQRT}
_INTEGER_POW = map_op(
    "pow",
    lambda a, b: ft.where(b < 0, ft.where(abs(a) == 1, a ** (b & 1), 0), a ** ft.maximum(b, 0)),
)


@rule("pow")
def _power(like: Like, a: Any, b: Any) -> Node:
    """In fp16 eager has no special roots, and so differs from ``sqrt`` at -0 and -inf."""
    need(like.dtype is not torch.bool, "it is of booleans")
    base = _tensor(a, like.dtype)
    if isinstance(b, float) and b in _ROOTS:
        if like.dtype is not torch.float16:
            return maps.arithmetic(_ROOTS[b], base)
        b = _tensor(b, like.dtype)
    is_plain = like.dtype.is_floating_point or not isinstance(b, Node)
    return maps.arithmetic(_POW if is_plain else _INTEGER_POW, base, converted(b, like.dtype))


_GELU = map_op("gelu", ft.gelu)
_LEAKY = map_op("leaky_relu", lambda x, slope: ft.where(x > 0, x, x * slope))
_CLAMP = map_op("clamp", ft.clip)


@rule("gelu")
def _gelu(like: Like, x: Node, approximate: str = "none") -> Node:
    return maps.arithmetic(_GELU, x, approximate == "tanh")


@rule("leaky_relu")
def _leaky_relu(like: Like, x: Node, negative_slope: Any = 0.01) -> Node:
    return maps.arithmetic(_LEAKY, x, converted(negative_slope, working(x.dtype)))


def _bound(x: Any, dtype: torch.dtype) -> Any:
    """Eager refuses a number that does not fit."""
    need(not isinstance(x, sympy.Basic) or dtype.itemsize >= 4, "a dynamic number may overflow")
    return converted(x, dtype)


@rule("clamp clamp_min")
def _clamp(like: Like, x: Node, min: Any = None, max: Any = None) -> Node:
    bounds = _bound(min, like.dtype), _bound(max, like.dtype)
    return maps.arithmetic(_CLAMP, maps.cast(x, like.dtype), *bounds)


rule("clamp_max")(lambda like, x, max: _clamp(like, x, None, max))
rule("hardtanh")(lambda like, x, min_val=-1, max_val=1: _clamp(like, x, min_val, max_val))


@rule("where.self")
def _where(like: Like, condition: Node, a: Any, b: Any) -> Node:
    choices = (_bound(own, like.dtype) for own in (a, b))
    return apply(maps.WHERE, like.dtype, maps.cast(condition, torch.bool), *choices)


rule("masked_fill")(lambda like, x, mask, value: _where(like, mask, value, x))


@rule("_to_copy clone lift_fresh_copy prims::convert_element_type prims::copy_strided")
def _copy(like: Like, x: Node, *_: object, **__: object) -> Node:
    return maps.cast(x, like.dtype)


@rule("copy.default")
def _copy_over(like: Like, x: Node, source: Any, non_blocking: bool = False) -> Node:
    new = _tensor(source, like.dtype)
    return views.expand(views.reshape(new, new.shape[max(new.ndim - x.ndim, 0) :]), like.shape)


def _filled(like: Like, value: Any) -> Node:
    return views.expand(_tensor(value, like.dtype), like.shape)


for _value, _name in enumerate(["zeros empty", "ones"]):
    _names = " ".join(f"{own} new_{own} {own}_like" for own in _name.split())
    rule(_names)(lambda like, *_, _value=_value, **__: _filled(like, _value))
rule("empty_strided empty_permuted new_empty_strided zero")(lambda like, *_, **__: _filled(like, 0))
rule("scalar_tensor")(lambda like, value, **_: _filled(like, value))
rule("full full_like fill")(lambda like, _, value, **__: _filled(like, value))
rule("new_full")(lambda like, _, size, value, **__: _filled(like, value))


@rule("arange")
def _arange(like: Like, *bounds: Any, step: Any = 1, **_: object) -> Node:
    start, step = (bounds[0] if len(bounds) > 1 else 0), (*bounds[2:], step)[0]
    is_real = any(isinstance(own, float) for own in (start, step)) and like.dtype.is_floating_point
    x = maps.cast(maps.positions(like.shape[0]), torch.float64 if is_real else torch.int64)
    for op, term, neutral in ((maps.MUL, step, 1), (maps.ADD, start, 0)):
        x = x if term == neutral else maps.arithmetic(op, x, converted(term, x.dtype))
    return maps.cast(x, like.dtype)


rule("prims::iota")(lambda like, length, start, step, **_: _arange(like, start, None, step))
