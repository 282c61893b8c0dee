"""Kernels in plain NumPy: shapes, scans, orders, einsum, and reading and writing by index.

Each line is run as it is written, which gives its shape. Values stay small whole numbers, so every
result is exact.
"""

import re
from dataclasses import dataclass

import numpy as np

from support.generator import standin
from support.generator.writer import Case, Writer
from support.operands import fenced

SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70, 150)
MOST_ELEMENTS = 6000


@dataclass
class ArrayCase(Case):
    tensors: list

    @property
    def runs_on_the_cube(self):
        return self.tensors[0].dtype != np.float64

    def calls(self, plain=False):
        return [[fenced(x.copy(), is_late) for x in self.tensors] for is_late in (False, True)]


class ArrayWriter(Writer):
    def __init__(self, random):
        super().__init__(random)
        self.dtype = self.choose("float32", "float32", "float32", "float64", "int32", "int64")
        self.values = np.random.default_rng(self.number(0, 2**32))
        self.scope, self.given, self.made = {"np": np, "ft": standin}, {}, []

    def parameter(self, array):
        self.given[name := self.name("p")] = array
        self.scope[name] = array.copy()
        return name

    def data(self, shape):
        return self.parameter(self.values.integers(-9, 10, shape).astype(self.dtype))

    def indices(self, size, shape):
        chosen = self.values.integers(size, size=shape).astype(self.choose(np.int32, np.int64))
        if chosen.size < 9 and self.one_in(4):
            return f"np.array({(chosen - size * self.one_in(2)).tolist()})"
        return self.parameter(chosen)

    def arranged(self, x, shape, axis):
        size, other = shape[axis], self.random.randrange(len(shape))
        widths = [(self.number(0, 3), self.number(0, 2)) for _ in shape]
        parts = self.choose(*(n for n in range(1, 5) if size % n == 0))
        return self.choose(
            f"np.flip({x}, {axis})",
            f"np.roll({x}, {self.number(-9, 9)}, {self.choose(axis, axis, None)})",
            f"np.repeat({x}, {self.number(1, 4)}, {axis})",
            f"np.pad({x}, {widths}, {self.choose('constant', 'edge', 'reflect')!r})",
            f"np.{self.choose('tril', 'triu')}({x}, {self.number(-3, 3)})",
            f"{x}.swapaxes({axis}, {other})",
            f"np.expand_dims({x}, {axis})",
            f"np.split({x}, {parts}, {axis})[{self.random.randrange(parts)}]",
            f"np.concatenate([{x}, -{x}], {axis})",
            f"np.stack([{x}, {x} + 1{f', -{x}' * self.one_in(3)}], {self.choose(axis, -1)})",
            f"{x}.reshape({self.choose(-1, (parts, -1), (-1, parts), shape[::-1])})",
            f"{x}[{':, ' * axis}{self.choose('::2', '::3', f'{size // 2}:', '::-2')}]",
            f"{x}.flatten()",
        )

    def reduced(self, x, shape, axis):
        keep = f"{axis}, keepdims={self.one_in(2)}"
        signs, count = f"np.sign({x} + 6)", self.number(1, min(shape[axis], self.choose(3, 9)))
        return self.choose(
            f"{x}.{self.choose('sum', 'max', 'min', 'argmax', 'argmin')}(axis={keep})",
            f"({x} - {x}.{self.choose('sum', 'max')}({axis}, keepdims=True))",
            f"({x} * {self.data((shape[axis], *[1] * (len(shape) - 1 - axis)))}).sum({axis})",
            f"{signs}.prod(axis={keep})",
            f"({x} > 5).{self.choose('any', 'all')}(axis={keep})",
            f"{x}.cumsum({self.choose(axis, axis, None)})",
            f"np.cumprod({signs}, {axis})",
            f"np.sort({x}, {axis})",
            f"np.argsort({x}, {axis}, stable=True)",
            f"ft.topk({x}, {count}, {axis}, {self.one_in(2)})[{self.number(0, 1)}]",
        )

    def looked_up(self, x, shape, axis):
        size, count = shape[axis], self.choose(*SIZES[:9])
        along = (*shape[:axis], count, *shape[axis + 1 :])
        kinds = [
            lambda: f"np.take({x}, {self.indices(size, count)}, {axis})",
            lambda: f"{x}[{self.key(shape)}]",
            lambda: f"np.take_along_axis({x}, {self.indices(size, along)}, {axis})",
            lambda: f"ft.take({x}, {self.indices(size + 4, count)} - 2, {axis}, fill_value=5)",
        ]
        return self.choose(*kinds)()

    def key(self, shape):
        count, sure = self.choose(*SIZES[:9]), self.random.randrange(len(shape))

        def entry(axis, size):
            if axis == sure or self.one_in(3):
                return self.indices(size, self.choose((count,), (count,), (2, 1)))
            return self.choose(":", ":", "::-1", str(size // 2))

        return ", ".join(entry(*each) for each in enumerate(shape))

    def contracted(self, x, shape, axis):
        own = "abcdefgh"[: len(shape)]
        sizes = dict(zip(own, shape, strict=True)) | {"y": self.choose(*SIZES[:9]), "z": 3}
        other = self.random.sample(list(sizes), self.number(1, 3))
        every = sorted({*own, *other})
        kept = self.random.sample(every, self.number(1, min(len(every), 3)))
        y = self.data([sizes[label] for label in other])
        return f"np.einsum('{own},{''.join(other)}->{''.join(kept)}', {x}, {y})"

    def mapped(self, x, shape, axis):
        return self.choose(
            f"({x} + {self.data(shape[axis:])})",
            f"({x} * np.arange({shape[-1]}) % 7)",
            f"({x} // {self.choose(2, -3)})",
            f"({x} ** {self.number(0, 3)})",
            f"np.where(np.isfinite({x}) & ({x} > 0), {x}, np.ones_like({x}))",
            f"{x}.clip(-3, 4)",
        )

    def written(self, x, shape, axis):
        y, key = self.name("w"), self.key(shape)
        value = self.choose(3, self.data(eval(f"{x}[{key}]", self.scope).shape))
        lines = f"{y}[{key}] = {value}", f"{y}[{key}] += {value}", f"{y}[{y} > 2] = -1"
        self.run(f"{y} = {x}.copy()")
        self.run(
            self.choose(
                *lines,
                f"np.add.at({y}, ({key.replace('::-1', 'back').replace(':', 'every')},), {value})",
            )
        )
        return y

    def run(self, line):
        exec(line, self.scope)
        self.emit(line)

    def step(self):
        x = self.choose(*self.made[-2:], self.made[-1])
        shape = self.scope[x].shape
        kinds = self.arranged, self.arranged, self.reduced, self.reduced, self.mapped
        kind = self.choose(*kinds, self.looked_up, self.contracted, self.written)
        line = kind(x, shape, self.random.randrange(len(shape)))
        value = eval(line, self.scope)
        if not 0 < value.ndim <= 4 or value.size > MOST_ELEMENTS:
            return
        if value.dtype != self.dtype or self.dtype == "int32":
            line = f"{line}.astype(np.{self.dtype})"
        self.made.append(self.name("v"))
        self.run(f"{self.made[-1]} = {line}{' % 19' * bool(abs(value.astype(int)).max() > 99)}")

    def case(self):
        while np.prod(shape := [self.choose(*SIZES) for _ in range(self.number(1, 3))]) > 3000:
            pass
        self.made.append(self.data(shape))
        self.run("every, back = slice(None), slice(None, None, -1)")
        for _ in range(self.number(1, 5)):
            self.step()
        used = [
            name
            for name in self.given
            if name == "p1" or re.search(rf"{name}\b", " ".join(self.lines))
        ]
        is_dynamic = shape[0] > 1 and self.one_in(4)
        parameters = [
            f"p1: ft.Tensor([ft.DYNAMIC{', ft.STATIC' * (len(shape) - 1)}])"
            if is_dynamic
            else "p1",
            *used[1:],
        ]
        source = self.source(", ".join(parameters), self.made[-self.choose(1, 1, 3) :])
        return ArrayCase(
            source, is_dynamic and "reflect" in source, [self.given[name] for name in used]
        )
