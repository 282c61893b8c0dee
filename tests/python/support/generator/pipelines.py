"""Kernels like attention: loops over blocks, with matmuls and vector work that feed each other.

Every value is a small integer, so all orders of summing agree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import fractile as ft
from support.generator.writer import Case, Writer

DTYPES = {"DT_FP16": np.float16, "DT_FP32": np.float32, "DT_INT8": np.int8}
# Emulating more takes too long.
MOST_PRODUCTS = 2**24


class Value(NamedTuple):
    text: str
    # A name for the size of each axis; "1" broadcasts.
    axes: tuple[str, str]

    def turned(self):
        return Value(f"{self.text}.T", self.axes[::-1])


@dataclass
class PipelineCase(Case):
    # Heads, rows, keys and width.
    sizes: tuple[int, int, int, int]
    dtype: str
    order: str
    refusals = ft.CompileError

    def calls(self, plain=False):
        heads, rows, keys, width = self.sizes
        rng = np.random.default_rng(rows)
        q, k, v = (
            rng.integers(-3, 4, (heads, length, width)).astype(DTYPES[self.dtype], self.order)
            for length in (rows, keys, keys)
        )
        for is_sorted in (True, False)[: 1 + ("at[" in self.source)]:
            at = rng.integers(0, rows + 1, 6)
            out = np.ones((heads, rows, width), np.float32)
            yield [q, k, v, out, np.sort(at) if is_sorted else at, rng.random((7, 7)) < 0.6]


class PipelineWriter(Writer):
    SCOPED = ("values", "states", "indices")

    def __init__(self, random):
        super().__init__(random)
        self.values, self.states, self.indices, self.places = [], [], [], False
        self.dtype = self.choose("DT_FP16", "DT_FP16", "DT_FP16", "DT_FP32", "DT_INT8")

    def value(self, fits=lambda value: True):
        """Recent ones are likelier, which makes chains."""
        both = [own for value in self.values for own in (value.turned(), value)]
        found = list(filter(fits, both if self.one_in(5) else both[1::2])) or list(
            filter(fits, both)
        )
        return self.choose(*found, *found[-2:] * 4) if found else None

    def like(self, axes):
        """One that broadcasts to those."""
        found = self.value(lambda own: self.is_within(own.axes, axes))
        return found.text if found else "2.0"

    def product(self, axes=None):
        left = self.value(lambda own: "1" not in own.axes and (not axes or own.axes[0] == axes[0]))
        right = left and self.value(
            lambda own: (
                own.axes[0] == left.axes[1]
                and own.axes[1] in ((axes[1],) if axes else set(own.axes) - {"1"})
            )
        )
        if not right:
            return None
        a, b = (f"ft.cast({x.text}, ft.{self.dtype})" for x in (left, right))
        exact = self.dtype == "DT_INT8"
        text = f"ft.matmul({a}, {b}, ft.{'DT_INT32' if exact else 'DT_FP32'})"
        return Value(
            f"ft.cast({text}, ft.DT_FP32)" if exact else text, (left.axes[0], right.axes[1])
        )

    def small(self, text):
        return self.choose(f"({text}) % 7 - 3", f"ft.clip({text}, -3, 3)")

    def bind(self, text, axes):
        if self.one_in(25):
            self.places = True
            text = f"ft.place({text}, {self.choose('GM', 'UB', 'UB', 'L1')!r})"
        self.emit(f"{(name := self.name('t'))} = {text}")
        self.values.append(Value(name, axes))

    def multiply(self, axes=None):
        if product := self.product(axes):
            self.bind(self.small(f"{product.text}{self.choose('', ' * 2')}"), product.axes)

    def combine(self):
        x = self.value()
        other = self.like(x.axes)
        text = self.choose(
            "{} - {}", "{} * {}", "ft.maximum({}, {})", "ft.where({0} > 0, {0}, {1})"
        )
        self.bind(self.small(text.format(x.text, other)), x.axes)

    def reduce(self):
        x, axis = self.value(), self.choose(1, 1, 1, 0)
        axes = (x.axes[0], "1") if axis else ("1", x.axes[1])
        # A group may have no rows.
        function = "sum" if x.axes[axis] == "r" else self.choose("sum", "amax")
        self.bind(self.small(f"ft.{function}({x.text}, {axis}, keepdim=True)"), axes)

    def start(self):
        x, name = self.value(), self.name("s")
        self.emit(
            f"{name} = " + self.choose("ft.zeros({}.shape, ft.DT_FP32)", "{} + 1").format(x.text)
        )
        self.states.append(Value(name, x.axes))

    def update(self, state=None):
        state = state or self.choose(*self.states)
        product = self.product(state.axes) if "1" not in state.axes else None
        term = product.text if product and not self.one_in(5) else self.like(state.axes)
        if self.one_in(2):
            self.emit(f"{state.text}[...] += {term}")
        else:
            scaled = f"{state.text} * {self.like(state.axes)} + {term}"
            self.emit(f"{state.text}[...] = {self.small(scaled)}")

    def read(self):
        state = self.choose(*self.states)
        self.bind(self.small(state.text), state.axes)

    def loop(self):
        index, step = self.name("j"), self.choose(16, 40, 64, 128, 256)
        stop = self.choose("k.shape[1]", "k.shape[1]", "ft.minimum(first, k.shape[1])")
        stages = self.choose("", "", "", *(f", stages={count}" for count in (1, 2, 3, 8)))
        with self.nested(f"for {index} in ft.loop(0, {stop}, {step}{stages}):"):
            self.indices.append(f"{index} // {step}")
            for tensor in self.choose("k", "kv", "kv"):
                self.load(f"{tensor}[h, {index} : {index} + {step}]", (index, "d"))
            self.multiply(self.choose(("r", index), ("r", index), ("r", index), None))
            self.block(5)
            self.update(self.states[0])

    def when(self):
        index = self.choose("h", *self.indices)
        with self.nested(f"@ft.when(mask[h % 7, {index} % 7])", "def _():"):
            self.block(3)

    def load(self, text, axes):
        self.emit(f"{(name := self.name('x'))} = {text}")
        wide = name if self.dtype == "DT_FP32" else f"ft.cast({name}, ft.DT_FP32)"
        self.values.append(Value(wide, axes))

    def block(self, most):
        kinds = ["multiply", "multiply", "combine", "combine", "reduce", "reduce", "update", "read"]
        kinds += ["start", "loop", "when"] * (self.depth < self.deepest)
        for _ in range(self.number(1, most)):
            getattr(self, self.choose(*kinds))()
        self.update()

    def item(self):
        self.deepest = self.depth + 2
        self.load("q[h, rows]", ("r", "d"))
        self.start()
        result = self.states[0]
        if self.one_in(3):
            self.load("k[h]", ("c", "d"))
            self.load("v[h]", ("c", "d"))
            self.multiply(("r", "c"))
            self.block(6)
            self.update(self.states[0])
        for _ in range(self.number(0, 2)):
            self.start()
        for _ in range(self.choose(0, 1, 1, 1, 2)):
            self.loop()
        total = " + ".join(s.text for s in self.states if self.is_within(s.axes, ("r", "d")))
        own = result.text if result.axes == ("r", "d") else f"{result.text}.T"
        self.emit(f"out[h, rows] {self.choose('=', '=', '+=')} {total or own}")

    @staticmethod
    def is_within(axes, shape):
        return all(a in (b, "1") for a, b in zip(axes, shape, strict=True))

    def case(self):
        sizes = (
            self.choose(1, 2, 5, 30),
            self.choose(1, 7, 64, 130, 300),
            self.choose(20, 128, 200, 520),
            self.choose(16, 24, 64, 128),
        )
        if math.prod(sizes) > MOST_PRODUCTS:
            sizes = (min(sizes[0], 2), *sizes[1:])
        step = self.choose(16, 48, 64, 128)
        heads = "for h in ft.loop(q.shape[0]):"
        headers, first, rows = self.choose(
            ([heads, f"for i in ft.loop(0, q.shape[1], {step}):"], "i", f"i, i + {step}"),
            ([heads, f"for i in ft.loop(0, q.shape[1], {step}):"], "i", f"i, i + {step}"),
            ([heads], "h * 50", "None"),
            ([heads, "for g in ft.loop(5):"], "g * 50", "at[g], at[g + 1]"),
            (["h = 0"], "100", "None"),
        )
        for header in headers:
            self.emit(header)
            self.depth += header.endswith(":")
        self.emit(f"first, rows = {first}, slice({rows})")
        self.item()
        dims = self.choose("", "", ": ft.Tensor([ft.STATIC, ft.DYNAMIC, ft.STATIC])")
        # A size of 1 broadcasts only if it is static.
        dims = dims if sizes[1] > 1 else ""
        source = self.source(f"q{dims}, k{dims}, v{dims}, out{dims}, at, mask", [])
        return PipelineCase(source, self.places, sizes, self.dtype, self.choose("C", "C", "C", "F"))
