"""Generates the source of whole kernels, whose results are exact on every target.

Floats hold small integers. Each expression carries a bound, and is clipped before it could
outgrow its dtype, so neither the order of a sum nor a fused step can change a result.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import fractile as ft
from support import BF16, fenced, ints

FLOATS = {"DT_FP32": np.float32, "DT_FP16": np.float16, "DT_BF16": BF16}
INTEGERS = {"DT_INT8": np.int8, "DT_UINT8": np.uint8, "DT_INT32": np.int32, "DT_INT64": np.int64}
LAYOUTS = ["rows", "rows", "columns", "strided", "reversed", "NZ", "prepacked"]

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


@dataclass
class Case:
    source: str
    side: int
    tensors: list

    def __repr__(self):
        return f"Case(side={self.side}, tensors={self.tensors}, source='''\n{self.source}''')"

    def arguments(self):
        arrays = []
        for seed, (dtype, layout) in enumerate(self.tensors):
            x = ints(self.side, self.side, seed=seed)
            x = (abs(x) if dtype == "DT_UINT8" else x).astype((FLOATS | INTEGERS)[dtype])
            if layout == "columns":
                x = np.asfortranarray(x)
            elif layout == "strided":
                x = np.repeat(x, 2, axis=1)[:, ::2]
            elif layout == "reversed":
                x = x[::-1].copy()[::-1]
            elif layout == "prepacked":
                x = ft.prepack(x)
            x = ft.format_cast(x, ft.Format.NZ) if layout == "NZ" else x
            arrays.append(fenced(x, at_end=(seed + len(self.source)) % 3 > 0))
        positions = np.random.default_rng(0).integers(0, self.side, self.side, np.int32)
        return [*arrays, positions, 2.0, 3]

    def kernel(self):
        scope = {"ft": ft}
        exec(self.source, scope)
        return ft.jit(scope["kernel"])

    def run(self, target):
        """The results, and then the tensors as the kernel left them."""
        arguments = self.arguments()
        with ft.target(target):
            results = self.kernel()(*arguments)
        return [getattr(x, "_data", x) for x in (*results, *arguments[:-3])]


class Writer:
    def __init__(self, draw, side):
        self.draw, self.side = draw, side
        self.lines, self.depth, self.names = [], 1, 0
        # What is in scope: square tiles by name, named values with their shapes, and loops.
        self.squares, self.values, self.parts, self.indices = {}, [], [], []

    def choose(self, *options):
        return self.draw(st.sampled_from(options))

    def number(self, least, most):
        return self.draw(st.integers(least, most))

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def dim(self):
        if self.parts and self.choose(True, True, False):
            return self.choose(*self.parts)
        return Dim(self.choose(self.side, 2, 1, 17, self.side // 2, self.number(1, self.side)))

    def span(self, dim):
        """Subscripts that take ``dim`` from an axis, one after another."""
        step = self.choose(1, 1, 1, -1, 2 if 2 * dim.length <= self.side else 1)
        reach = (dim.length - 1) * abs(step) + 1
        start = self.choose(0, 0, self.number(0, self.side - reach))
        if self.choose(*[False] * 7, True):
            start = f"(at[{self.number(0, 3)}] + n) % {self.side - reach + 1}"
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
            return Expr(f"({a.text} @ {b.text})", "DT_INT32", math.inf)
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

    def shape(self):
        known = [shape for shape, _ in self.values]
        return (
            self.choose(*known) if known and self.choose(True, False) else (self.dim(), self.dim())
        )

    def write(self):
        shape = self.shape()
        dest = self.view(shape)
        x = self.expression(shape, 3)
        if self.choose(False, False, True):
            x = self.combine("({} + {})", dest, x, lambda a, b: a + b)
        x = self.small(x)
        if dest.dtype == "DT_UINT8":
            x = x._replace(text=f"abs({x.text})")
        if x.is_float != dest.is_float:
            x = self.cast(x, dest.dtype)
        self.emit(f"{dest.text}[...] = {x.text}")

    def bind(self):
        shape = self.shape()
        x, name = self.expression(shape, 3), self.name("v")
        self.emit(f"{name} = {x.text}")
        self.values.append((shape, x._replace(text=name)))

    def normalise(self):
        """A value with two users, one of them a reduction along its rows or columns."""
        shape = Dim(self.side), Dim(self.side - self.choose(0, 3))
        x, name = self.expression(shape, 2), self.name("v")
        x = self.cast(self.small(x), "DT_FP32")
        self.emit(f"{name} = ft.floor({x.text} / 2)")
        self.emit(f"{name} = {name} - ft.amax({name}, {self.choose(1, 0)}, keepdim=True)")
        self.values.append((shape, Expr(name, "DT_FP32", 2 * SMALL)))
        self.write()

    def local(self):
        name, dtype = self.name("t"), self.choose(*FLOATS, *INTEGERS)
        self.emit(f"{name} = ft.full(({self.side}, {self.side}), 1, ft.{dtype})")
        self.squares[name] = dtype

    def nested(self, header, part=None, index=None):
        outside = dict(self.squares), list(self.values), list(self.parts), list(self.indices)
        for line in header:
            self.emit(line)
        self.parts += [part] * bool(part)
        self.indices += [index] * bool(index)
        self.depth += 1
        self.block(2)
        self.depth -= 1
        self.squares, self.values, self.parts, self.indices = outside

    def loop(self):
        length, index = self.dim().length, self.name("i")
        step = max(self.choose(16, 7, 1, 64), length // 8)
        size = step + self.choose(0, 0, 0, 2)  # Longer parts overlap.
        bounds = self.choose(
            f"0, {length}, {step}",
            f"{(length - 1) // step * step}, -1, -{step}",
            f"0, ft.minimum(at[0], {length}), {step}",
        )
        part = Dim(length, f"{index}:{index} + {size}")
        self.nested([f"for {index} in ft.loop({bounds}):"], part, index)

    def when(self):
        square = self.choose(*self.squares)
        tests = [f"{square}[1, 2] > 0", "n > 2", *(f"{i} % 2 == 0" for i in self.indices)]
        self.nested([f"@ft.when({self.choose(*tests)})", "def _():"])

    def block(self, most):
        kinds = ["write", "write", "bind", "local", "normalise"]
        kinds += ["loop", "loop", "when"] * (self.depth < 3)
        for _ in range(self.number(0, most - 1)):
            getattr(self, self.choose(*kinds))()
        getattr(self, self.choose("write", *kinds[5:6]))()


@st.composite
def kernels(draw):
    side = draw(st.sampled_from([20, 37, 100]))
    writer = Writer(draw, side)
    dtypes = st.sampled_from([*FLOATS, "DT_FP32", "DT_FP32", *INTEGERS])
    tensors = draw(st.lists(st.tuples(dtypes, st.sampled_from(LAYOUTS)), min_size=2, max_size=3))
    parameters = []
    for number, (dtype, _) in enumerate(tensors):
        dims = writer.choose(
            "", "", ": ft.Tensor([ft.DYNAMIC, ft.STATIC])", ": ft.Tensor([ft.DYNAMIC] * 2)"
        )
        parameters.append(f"x{number}{dims}")
        writer.squares[f"x{number}"] = dtype
    writer.block(4)
    results = "".join(f"{value.text}, " for _, value in writer.values[-2:])
    header = f"def kernel({', '.join(parameters)}, at, scale: ft.Scalar, n: ft.Scalar):"
    return Case(
        "\n".join([header, *writer.lines, f"    return ({results})\n"]), writer.side, tensors
    )
