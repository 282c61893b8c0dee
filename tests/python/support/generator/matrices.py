"""Kernels that write, loop over and return expressions of square matrices in every layout."""

from dataclasses import dataclass

import numpy as np

import fractile as ft
from support.generator.tiles import FLOATS, INTEGERS, SMALL, Dim, Expr, TileWriter
from support.generator.writer import Case
from support.operands import fenced, ints

LAYOUTS = ["rows", "rows", "columns", "strided", "reversed", "NZ", "prepacked"]


@dataclass
class MatrixCase(Case):
    side: int
    tensors: list

    def arguments(self, plain=False):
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
            elif layout in ("prepacked", "NZ") and not plain:
                x = ft.format_cast(x, ft.Format.NZ) if layout == "NZ" else ft.prepack(x)
            arrays.append(fenced(x, at_end=(seed + len(self.source)) % 3 > 0))
        positions = np.random.default_rng(0).integers(0, self.side, self.side, np.int32)
        return [*arrays, positions, 2.0, 3]

    def calls(self, plain=False):
        return [self.arguments(plain)]


class MatrixWriter(TileWriter):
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

    def update(self):
        """Changes a tile in place through a view, which later expressions may read."""
        shape, name = self.shape(), self.name("v")
        dest = self.view(shape)
        x = self.cast(self.small(self.expression(shape, 2)), dest.dtype)
        self.emit(f"{name} = {dest.text}")
        self.emit(f"{name} {self.choose('+', '-', '*')}= {x.text}")
        self.emit(f"{name} %= 3")
        self.values.append((shape, dest._replace(text=name)))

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

    def loop(self):
        length, index = self.dim().length, self.name("i")
        step = max(self.choose(16, 7, 1, 64), length // 8)
        size = step + self.choose(0, 0, 0, 2)  # Longer parts overlap.
        bounds = self.choose(
            f"0, {length}, {step}",
            f"{(length - 1) // step * step}, -1, -{step}",
            f"0, ft.minimum(at[0], {length}), {step}",
        )
        with self.nested(f"for {index} in ft.loop({bounds}):"):
            self.parts.append(Dim(length, f"{index}:{index} + {size}"))
            self.indices.append(index)
            self.block(2)

    def when(self):
        square = self.choose(*self.squares)
        tests = [f"{square}[1, 2] > 0", "n > 2", *(f"{i} % 2 == 0" for i in self.indices)]
        with self.nested(f"@ft.when({self.choose(*tests)})", "def _():"):
            self.block(2)

    def block(self, most):
        kinds = ["write", "write", "update", "bind", "local", "normalise"]
        kinds += ["loop", "loop", "when"] * (self.depth < 3)
        for _ in range(self.number(0, most - 1)):
            getattr(self, self.choose(*kinds))()
        getattr(self, self.choose("write", *kinds[6:7]))()

    def case(self):
        dtypes = *FLOATS, "DT_FP32", "DT_FP32", *INTEGERS
        tensors = [(self.choose(*dtypes), self.choose(*LAYOUTS)) for _ in range(self.number(2, 3))]
        parameters = ""
        for number, (dtype, _) in enumerate(tensors):
            dims = self.choose(
                "", "", ": ft.Tensor([ft.DYNAMIC, ft.STATIC])", ": ft.Tensor([ft.DYNAMIC] * 2)"
            )
            parameters += f"x{number}{dims}, "
            self.squares[f"x{number}"] = dtype
        self.block(4)
        results = [value.text for _, value in self.values[-2:]]
        source = self.source(f"{parameters}at, scale: ft.Scalar, n: ft.Scalar", results)
        return MatrixCase(source, False, self.side, tensors)
