"""Kernels of views that alias, updates in place, and sizes and divisors that may be 0.

A kernel's tiles have one dtype. Integers wrap and floats are never fused into another rounding, so
the results are exact however large they grow.
"""

import random
from dataclasses import dataclass

import numpy as np

from support.generator.scalars import LONGEST, Number, ScalarWriter
from support.generator.writer import Case
from support.operands import fenced, ints

DTYPES = {"DT_FP32": np.float32, "DT_INT32": np.int32, "DT_INT64": np.int64}
SIZES = (1, 2, 3, 5, 8, LONGEST)
CALLS = 6


@dataclass
class VectorCase(Case):
    dtype: str
    seed: int
    # Of x, y and the two axes of z. None is dynamic.
    sizes: list

    def calls(self, plain=False):
        chance, calls = random.Random(self.seed), []
        for call in range(CALLS):
            # Half the calls have no zeros, so that they get further.
            zeros = (0, 0) * (call % 2)
            a, b, *c = (chance.choice(SIZES + zeros) if n is None else n for n in self.sizes)
            tensors = [
                ints(*shape, dtype=DTYPES[self.dtype], seed=seed)
                for seed, shape in enumerate([[a], [b], c])
            ]
            at = np.int32([chance.choice((1, 2, 3, 4, *zeros)) for _ in range(4)])
            tensors += [at, np.zeros(4, np.int64), np.zeros(4, np.float32)]
            n, m = (chance.choice(own + zeros) for own in [(1, 2, 3, 5), (-3, -1, 1, 2)])
            calls.append([*(fenced(x, call % 3 > 0) if x.size else x for x in tensors), n, m])
        return calls


class VectorWriter(ScalarWriter):
    SCOPED = (*ScalarWriter.SCOPED, "cells", "outer")

    def __init__(self, random):
        super().__init__(random)
        self.dtype = self.choose(*DTYPES)
        # Tiles without axes, and the names that the function being written cannot rebind.
        self.cells, self.outer = [], []

    def place(self, size):
        """A position along an axis, which may be out of range."""
        inside = f"{self.integer(1).text} % {size}"
        return self.choose(inside, inside, inside, self.choose(0, -1, self.index(0)))

    def view(self):
        name = self.choose(*self.vectors, self.vectors[-1])
        kind = self.choose("whole", "constant", "constant", "run-time", "run-time", "matrix")
        if kind == "matrix":
            row, column = self.place("z.shape[0]"), self.place("z.shape[1]")
            return self.choose(f"z[{row}]", f"z[:, {column}]", f"z.T[{column}]")
        if kind == "constant":
            return f"{name}[{self.choose('1:', ':-1', '::-1', '::2', '1::3', '-2:', '3:0:-1')}]"
        if kind == "run-time":
            a, b = self.index(), self.index(0)
            spans = f"{a}:", f":{a}", f"{a}:{b}", f"{a}:{a} + {b}", f"{a}::2", f"{a}::-1"
            return f"{name}[{self.choose(*spans)}]"
        return name

    def alike(self, a, b):
        """The two, cut to one length."""
        if self.dares(8):
            return a, b
        first, second = self.name("a"), self.name("b")
        self.emit(f"{first}, {second} = {a}, {b}")
        return f"{first}[:{second}.shape[0]]", f"{second}[:{first}.shape[0]]"

    def value(self):
        """Something without axes, that leaves a tile's dtype as it is."""
        kind = self.choose("number", "element", "sum", *["cell"] * bool(self.cells))
        if kind == "element":
            name = self.choose(*self.vectors)
            return f"{name}[{self.place(f'{name}.shape[0]')}]"
        if kind == "sum":
            reduce = self.choose("sum", "sum", "sum", "amax")
            return f"ft.cast(ft.{reduce}(ft.clip({self.view()}, -9, 9)), ft.{self.dtype})"
        if kind == "cell":
            return self.choose(*self.cells)
        x = self.integer()
        return f"ft.cast({x.text}, ft.{self.dtype})" if x.is_element else x.text

    def symbol(self):
        return self.choose(*"++-" if self.dtype == "DT_FP32" else ("+", "-", "*", "^", "//", "%"))

    def roll(self, x, axis=0):
        at = self.choose(1, -1, self.index(), f"{self.index(0)} % {x}.shape[{axis}]")
        lead = ":, " * axis
        return f"ft.concatenate([{x}[{lead}{at}:], {x}[{lead}:{at}]], {axis})"

    def vector(self):
        kind = self.choose("view", "view", "pair", "shift", "join", "roll", "range")
        if kind == "pair":
            a, b = self.alike(self.view(), self.view())
            return self.choose(f"({a} {self.symbol()} {b})", f"ft.maximum({a}, {b})")
        if kind == "shift":
            return f"({self.view()} {self.symbol()} {self.value()})"
        if kind == "join":
            return f"ft.concatenate([{', '.join(self.view() for _ in range(self.number(1, 4)))}])"
        if kind == "range":
            return f"ft.cast(ft.arange({self.integer(1).text} % 7), ft.{self.dtype})"
        return self.roll(self.choose(*self.vectors)) if kind == "roll" else self.view()

    def bind(self):
        self.emit(f"{(name := self.name('v'))} = {self.vector()}")
        self.vectors.append(name)

    def steps(self):
        """A chain of rolls or of stencil steps."""
        self.emit(f"{(name := self.name('v'))} = {self.view()}")
        stencil = f"ft.concatenate([{name}[:1], {name}[1:] - {name}[:-1]])"
        with self.nested(f"for _ in range({self.choose(2, 2, 3, 3, 5, 26)}):"):
            self.emit(f"{name} = {self.choose(self.roll(name), stencil)}")
        self.vectors.append(name)

    def write(self):
        dest, source = self.alike(self.view(), self.vector())
        # With one axis, NumPy assigns in order between overlapping views of unequal steps.
        copy = f"{dest}[...] = +{source}"
        self.emit(self.choose(copy, f"{dest}[...] {self.symbol()}= {source}"))

    def slide(self):
        name, by = self.choose(*self.vectors), self.choose(1, 2, self.index())
        front, back = f"{name}[:ft.maximum({name}.shape[0] - {by}, 0)]", f"{name}[{by}:]"
        dest, source = self.choose((front, back), (back, front), (name + "[:]", name + "[::-1]"))
        self.emit(f"{dest} {self.choose('', self.symbol())}= {source}")

    def update(self):
        name = self.choose(*self.vectors, *self.cells * 2)
        whole = f"{name}[...]" if name in self.outer else name
        dests = [whole] + [f"{name}[{self.place(f'{name}.shape[0]')}]"] * (name in self.vectors)
        dest = self.choose(*dests, f"{self.view()}[...]")
        self.emit(f"{dest} {self.choose(*[''] * (dest != name), self.symbol())}= {self.value()}")

    def cell(self):
        source, name = self.choose(*self.vectors), self.name("c")
        at = self.place(f"{source}.shape[0]")
        if self.one_in(4):
            # NumPy reads a scalar here, so the update leaves the tensor alone.
            self.emit(f"{name} = {source}[{at}]")
            self.emit(f"{name} {self.symbol()}= {self.value()}")
            self.emit(f"{self.view()}[...] = {name}")
            return
        cell = self.choose(f"{source}[{at}, ...]", f"ft.zeros((), ft.{self.dtype})")
        self.emit(f"{name} = {f'ft.reshape({source}[:1], ())' if self.dares() else cell}")
        self.cells.append(name)
        self.update()

    def matrix(self):
        side, symbol = "ft.minimum(z.shape[0], z.shape[1])", self.choose("", self.symbol())
        dest, source = self.choose(
            ("z[1:]", "z[:-1]"),
            ("z[:, :-1]", "z[::-1, 1:]"),
            (f"z[:{side}, :{side}]", f"z[:{side}, :{side}].T"),
            ("z[...]", f"z[{self.place('z.shape[0]')}]"),
            ("z[...]", f"z[:, {self.place('z.shape[1]')}, None]"),
            ("z[...]", self.roll("z", self.number(0, 1))),
        )
        self.emit(f"{dest} {symbol}= {source}")

    def record(self):
        at = self.choose(self.number(0, 3), f"{self.numbers[-1].text} % 4")
        kind = self.choose("whole", "whole", "real", "divisor", "name")
        if kind == "name":
            self.emit(f"{(name := self.name('k'))} = {(x := self.integer()).text}")
            self.emit(f"whole[{at}] += {name}")
            self.numbers.append(x._replace(text=name))
        elif kind == "divisor":
            self.emit(f"at[{at}] = {self.integer().text} % 5")
        elif kind == "real":
            self.emit(f"real[{at}] = {self.real()}")
        else:
            self.emit(f"whole[{at}] {self.choose('', '+')}= {self.integer(3).text}")

    def loop(self):
        index, size = self.name("i"), f"{self.choose(*'xyz')}.shape[0]"
        short = self.below(self.integer(1), 4).text
        bounds = [short, "n", "m", f"{short}, n", f"n, -1, {self.choose(-1, '-n')}", "0, 4, m"]
        bounds += [size, size, f"0, {size}, {self.choose(2, 'n')}"] * (1 + (self.depth == 1))
        with self.nested(f"for {index} in ft.loop({self.choose(*bounds)}):"):
            self.numbers.append(Number(index, LONGEST))
            self.block(2)

    def when(self):
        guard = f"{self.leaf().text} != 0"
        with self.nested(f"@ft.when({self.choose(guard, self.condition().text)})", "def _():"):
            self.outer = self.vectors + self.cells
            self.block(2)

    def block(self, most):
        effects = [self.write, self.slide, self.update, self.cell, self.matrix, *[self.record] * 2]
        effects += [self.loop, self.loop, self.loop, self.when] * (self.depth < 3)
        for _ in range(self.number(0, most - 1)):
            self.choose(*effects, *[self.bind] * 5, self.steps)()
        self.choose(*effects)()

    def case(self):
        sizes = [self.choose(0, *SIZES) if self.one_in(5) else None for _ in range(4)]
        x, y, rows, columns = ("ft.DYNAMIC" if n is None else "ft.STATIC" for n in sizes)
        self.block(5)
        parameters = (
            f"x: ft.Tensor([{x}]), y: ft.Tensor([{y}]), z: ft.Tensor([{rows}, {columns}]), "
            "at, whole, real, n: ft.Scalar, m: ft.Scalar"
        )
        source = self.source(parameters, self.vectors[2:] + self.cells)
        return VectorCase(source, self.may_refuse, self.dtype, self.number(0, 2**32), sizes)
