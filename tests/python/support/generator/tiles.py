"""Expressions of two axes, whose values are exact on every target.

Floats hold small integers. Each expression carries a bound, and is clipped before it could
outgrow its dtype, so neither the order of a sum nor a fused step can change a result.
"""

import math
from typing import NamedTuple

import numpy as np

import fractile as ft
from support.generator.writer import Writer
from support.operands import BF16

FLOATS = {"DT_FP32": np.float32, "DT_FP16": np.float16, "DT_BF16": BF16}
INTEGERS = {"DT_INT8": np.int8, "DT_UINT8": np.uint8, "DT_INT32": np.int32, "DT_INT64": np.int64}

# Of a small integer, each is far enough from a whole number for its floor to be sure.
CURVES = [
    *(
        f"ft.{name}({{}})"
        for name in ("exp", "sin", "cos", "tanh", "erf", "sigmoid", "silu", "gelu")
    ),
    *(f"ft.{name}(abs({{}}) + 1)" for name in ("log", "sqrt", "rsqrt")),
    *(f"ft.{name}({{}} / 2)" for name in ("round", "ceil", "trunc")),
    "2 ** {}",
    "ft.bitcast(ft.bitcast({}, ft.DT_INT32) & 0x7FFFFFFF, ft.DT_FP32)",
    "ft.mean(ft.concatenate([{}[None]] * 2), 0)",
]

# What every tensor stays within, and what bf16 and fp32 hold exactly.
SMALL, HALF_EXACT, FP32_EXACT = 3, 256, 2**22


class Dim(NamedTuple):
    """An axis of ``length`` elements, of which a loop may take a ``part``."""

    length: int
    part: str = ""


class Expr(NamedTuple):
    text: str
    # "DT_FP32", another float dtype or "half" for any of them, or an integer one or "integer".
    dtype: str
    bound: float

    @property
    def is_float(self):
        return self.dtype in (*FLOATS, "half")


class TileWriter(Writer):
    SCOPED = ("squares", "values", "parts", "indices")

    def __init__(self, random):
        super().__init__(random)
        self.side = self.choose(20, 37, 100)
        # Square tiles by name, named values with their shapes, and loops.
        self.squares, self.values, self.parts, self.indices = {}, [], [], []

    def dim(self):
        if self.parts and self.choose(True, True, False):
            return self.choose(*self.parts)
        return Dim(self.choose(self.side, 2, 1, 17, self.side // 2, self.number(1, self.side)))

    def span(self, dim):
        """Subscripts that take ``dim`` from an axis, one after another."""
        step = self.choose(1, 1, 1, -1, 2 if 2 * dim.length <= self.side else 1)
        reach = (dim.length - 1) * abs(step) + 1
        start = self.choose(0, 0, self.number(0, self.side - reach))
        if self.one_in(8):
            square = self.choose(*self.squares)
            offset = self.choose("n", f"{square}.shape[0] // n", f"{square}.shape[1] % (at[4] + 1)")
            start = f"(at[{self.number(0, 3)}] + {offset}) % {self.side - reach + 1}"
            spans = [f"{start}:", f":{reach}"]
        else:
            spans = [f"{start}:{start + reach}"]
        return spans + [f"::{step}"] * (step != 1) + [dim.part] * bool(dim.part)

    def view(self, shape, names=None, stretches=False):
        """A view of two axes. With ``stretches``, an axis may have size 1 instead."""
        name = self.choose(*(names or self.squares))
        text = name + self.choose("", "", ".T")
        for dim, lead in zip(shape, ("", ":, "), strict=True):
            if stretches and self.choose(False, False, True):
                text += f"[{lead}{self.choose(0, self.side - 1, *self.indices)}, None]"
            else:
                text += "".join(f"[{lead}{span}]" for span in self.span(dim))
        return Expr(text, self.squares[name], SMALL)

    def small(self, x):
        if x.bound <= SMALL:
            return x
        if x.is_float:
            return Expr(f"ft.clip({x.text}, -3, 3)", x.dtype, SMALL)
        return Expr(f"ft.clip(ft.cast({x.text}, ft.DT_INT32), -3, 3)", "DT_INT32", SMALL)

    def cast(self, x, dtype):
        if dtype in INTEGERS:
            bound = x.bound if x.bound < 128 and dtype != "DT_UINT8" else math.inf
        elif x.bound > (FP32_EXACT if dtype == "DT_FP32" else HALF_EXACT):
            return self.cast(self.small(x), dtype)
        else:
            bound = x.bound
        return Expr(f"ft.cast({x.text}, ft.{dtype})", dtype, bound)

    def real(self, x):
        return x if x.is_float else self.cast(x, self.choose(*FLOATS))

    def combine(self, form, a, b, bound):
        if not (a.is_float or b.is_float):
            return Expr(form.format(a.text, b.text), "integer", math.inf)
        dtype = "DT_FP32" if "DT_FP32" in (a.dtype, b.dtype) else "half"
        limit = FP32_EXACT if dtype == "DT_FP32" else HALF_EXACT
        if max(a.bound, b.bound, bound(a.bound, b.bound)) > limit:
            a, b = self.small(a), self.small(b)
        return Expr(form.format(a.text, b.text), dtype, bound(a.bound, b.bound))

    def binary(self, shape, depth):
        a, b = self.expression(shape, depth), self.operand(shape, depth)
        if not (a.is_float or b.is_float) and self.choose(False, True):
            symbol = self.choose("//", "%", "^", "&", "<<", ">>")
            return Expr(f"({a.text} {symbol} {b.text})", "integer", math.inf)
        form, bound = self.choose(
            ("({} + {})", lambda x, y: x + y),
            ("({} - {})", lambda x, y: x + y),
            ("({} * {})", lambda x, y: x * y),
            ("ft.maximum({}, {})", max),
            ("ft.where({0} < {1}, {1}, {0})", max),
        )
        return self.combine(form, a, b, bound)

    def operand(self, shape, depth):
        """Something that broadcasts to the shape."""
        kind = self.choose("view", "expression", "number", "reduction", "arange")
        if kind == "view":
            return self.view(shape, stretches=True)
        if kind == "number":
            text = self.choose("2", "scale", "n", *(f"({i} % 3)" for i in self.indices))
            # A number leaves the other operand's dtype as it is.
            return Expr(text, "half" if text == "scale" else "integer", SMALL)
        if kind == "arange":
            part = f"[{shape[1].part}]" if shape[1].part else ""
            return Expr(f"(ft.arange({shape[1].length}){part} % 3)", "DT_INT64", SMALL)
        return (
            self.reduction(shape, depth) if kind == "reduction" else self.expression(shape, depth)
        )

    def reduction(self, shape, depth):
        axis, function = self.choose(1, 0, None), self.choose("sum", "amax", "amin", "argmax")
        # A loop's part may be empty, and nothing has no maximum.
        other = self.dim() if function == "sum" else Dim(self.dim().length)
        inner = {1: (shape[0], other), 0: (other, shape[1]), None: (other, other)}[axis]
        x = self.expression(inner, depth)
        if function == "sum" and x.is_float:
            x = self.cast(self.small(x), "DT_FP32")
        text = f"ft.{function}({x.text}, {axis}, keepdim=True)"
        if function == "sum" and not x.is_float:
            # That of unsigned integers is uint64, which does not mix with signed ones.
            text = f"ft.cast({text}, ft.DT_INT64)"
        if function == "argmax" or not x.is_float:
            return Expr(text, "integer", math.inf)
        return Expr(text, x.dtype, x.bound * (other.length**2 if function == "sum" else 1))

    def matmul(self, shape, depth):
        inner = self.dim()
        if self.choose(False, False, True):
            a, b = (
                self.cast(self.expression(each, depth), self.choose("DT_INT8", "DT_UINT8"))
                for each in ((shape[0], inner), (inner, shape[1]))
            )
            return Expr(f"ft.matmul({a.text}, {b.text})", "DT_INT32", math.inf)
        a = self.real(self.small(self.expression((shape[0], inner), depth)))
        b = self.real(self.small(self.expression((inner, shape[1]), depth)))
        bound = a.bound * b.bound * inner.length
        if bound <= HALF_EXACT and self.choose(False, True):
            return Expr(f"({a.text} @ {b.text})", "half", bound)
        return Expr(f"ft.matmul({a.text}, {b.text}, ft.DT_FP32)", "DT_FP32", bound)

    def rearranged(self, shape, depth):
        rows, columns = shape
        kind = self.choose("transpose", "gather", "reshape", "concatenate", "broadcast")
        if kind == "broadcast" and not rows.part:
            x = self.expression((Dim(1), columns), depth)
            # The 1 may be a slice of a dynamic size, which does not broadcast.
            return x._replace(text=f"(+ft.broadcast_to({x.text}[0], ({rows.length}, -1)))")
        if kind == "gather":
            x = self.expression((Dim(self.side), columns), depth)
            return x._replace(text=f"{x.text}[at{''.join(f'[{s}]' for s in self.span(rows))}]")
        if kind == "reshape" and not (rows.part or columns.part):
            x = self.expression((columns, rows), depth)
            return x._replace(text=f"(+ft.reshape({x.text}, ({rows.length}, -1)))")
        if kind == "concatenate" and rows.length > 1 and not rows.part:
            top = self.number(1, rows.length - 1)
            a, b = (self.expression((Dim(n), columns), depth) for n in (top, rows.length - top))
            return self.combine("ft.concatenate([{}, {}], 0)", a, b, max)
        x = self.expression((columns, rows), depth)
        return x._replace(text=f"{x.text}.T")

    def curve(self, shape, depth):
        x = self.cast(self.small(self.expression(shape, depth)), "DT_FP32")
        return Expr(f"ft.floor({self.choose(*CURVES).format(x.text)} * 0.9 + 0.27)", "DT_FP32", 20)

    def op(self, shape, depth):
        """A window or a ready kernel."""
        rows, columns = shape
        kind = self.choose("unfold", "conv2d", "batch", "requant")
        x = self.cast(self.small(self.expression(shape, depth)), self.choose(*FLOATS))
        if kind == "requant":
            scaled = (
                f"ft.ops.requant(ft.cast({x.text}, ft.DT_INT32), {int(ft.ops.pack_scale(0.5, 1))})"
            )
            return Expr(scaled, "DT_INT8", SMALL)
        if kind == "batch":
            w = self.real(self.view((columns, columns)))
            text = (
                f"ft.sum(ft.matmul(ft.concatenate([{x.text}[None]] * 2), {w.text}, ft.DT_FP32), 0)"
            )
            return Expr(text, "DT_FP32", 2 * SMALL * SMALL * columns.length)
        if rows.part or columns.part:
            return x
        image, dilation = f"{x.text}[None, None]", self.choose(1, 2)
        window = f"padding={dilation}, dilation={dilation}"
        if kind == "unfold":
            tap = f"ft.unfold({image}, 3, {window})[0, {self.number(0, 8)}]"
            return x._replace(text=f"(+ft.reshape({tap}, ({rows.length}, -1)))")
        w = f"ft.reshape({self.real(self.view((Dim(2), Dim(9)))).text}, (2, 1, 3, 3))"
        text = f"ft.ops.conv2d({image}, {w}, {window}, out_dtype=ft.DT_FP32)[0, 1]"
        return Expr(f"(+{text})", "DT_FP32", 9 * SMALL * SMALL)

    def expression(self, shape, depth):
        named = [value for own, value in self.values if own == shape]
        if named and self.choose(True, True, False):
            return self.choose(*named)
        kinds = ["view", "binary", "binary", "matmul", "matmul", "unary", "cast", "rearranged"]
        kind = self.choose(*kinds, "curve", "op")
        if depth == 0 or kind == "view":
            return self.view(shape)
        if kind not in ("unary", "cast"):
            return getattr(self, kind)(shape, depth - 1)
        x = self.expression(shape, depth - 1)
        if kind == "cast":
            return self.cast(x, self.choose(*FLOATS, *INTEGERS))
        form = self.choose("ft.relu({})", "abs({})", "ft.floor({} / 2)" if x.is_float else "(+{})")
        return x._replace(text=form.format(x.text))
