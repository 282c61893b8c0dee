"""Gives each stored value a buffer, and describes views of it."""

from typing import Any

import torch

from fractile import _core
from fractile._models.plan import Constant
from fractile._models.schedule import Buffer, Home, View
from fractile._torch.graph import sizes, views
from fractile._torch.graph.nodes import NUMBER, Graph, Node, Size
from fractile._torch.planning.constants import name_of_constant, value_of
from fractile._torch.planning.formulas import Formulas
from fractile._torch.planning.recipes import Operand
from fractile._types.blocked import Blocked
from fractile._types.dtypes import as_dtype
from fractile._types.tensors import Axis, Description, describe


def known(size: Size) -> int:
    return size if isinstance(size, int) else _core.DYNAMIC


class Memory:
    def __init__(self, graph: Graph, fixed: set[Node], formulas: Formulas) -> None:
        self._graph, self._fixed, self._formulas = graph, fixed, formulas
        self.buffers: list[Buffer] = []
        self.constants: list[Constant] = []
        # The buffer of each stored value.
        self.numbers: dict[Node, int] = {}

    def place(self, node: Node, home: Home, number: int = 0) -> None:
        strides = views.place_of(node).strides  # type: ignore[union-attr]
        count = 1 + sum((size - 1) * own for size, own in zip(node.shape, strides, strict=True))
        if strides == sizes.row_major(node.shape):
            count = sizes.product(node.shape)
        size = self._formulas.number(sizes.plain(count * node.dtype.itemsize))
        self.numbers[node] = len(self.buffers)
        self.buffers.append(Buffer(home, number, size))

    def _add_constant(self, node: Node) -> int:
        value = value_of(self._graph, node)
        self.constants.append(Constant(name_of_constant(self._graph, node), value))
        return len(self.constants) - 1

    def _buffer_of(self, node: Node) -> int:
        if node in self.numbers:
            return self.numbers[node]
        if node.op is NUMBER:
            self.place(node, Home.NUMBER, self._formulas.number(node.args[0]))
        elif node in self._fixed:
            self.place(node, Home.CONSTANT, self._add_constant(node))
        elif node in self._graph.known:
            is_blank = not self._graph.known[node].tensor.reshape(-1).view(torch.uint8).any()
            self.place(node, Home.STATE, -1 if is_blank else self._add_constant(node))
        else:
            self.place(node, Home.ARENA)
        return self.numbers[node]

    def _blocked(self, buffer: int) -> Any:
        home, number, _ = self.buffers[buffer]
        value = self.constants[number].value if home is Home.CONSTANT else None
        return value if isinstance(value, Blocked) else None

    def describe(self, node: Node) -> tuple[View, Operand]:
        """For the runtime, and for the compiler."""
        buffer, place = self._buffer_of(views.base_of(node)), views.place_of(node)
        assert place
        if blocked := self._blocked(buffer):
            tensor, width = describe("a weight", blocked), blocked.data.itemsize
            operand = Operand(tensor, blocked.format, getattr(blocked, "_scheme", None))
            shape, strides = tensor.shape, tuple(axis.stride for axis in tensor.axes)
        else:
            shape, width = node.shape, node.dtype.itemsize
            strides = tuple(
                1 if n == 1 else own for n, own in zip(shape, place.strides, strict=True)
            )
            axes = map(Axis, map(known, shape), map(known, strides))
            operand = Operand(Description(as_dtype(node.dtype), tuple(axes)))
        offset, *pitches = (
            self._formulas.number(sizes.plain(own * width)) for own in (place.offset, *strides)
        )
        counts = list(map(self._formulas.number, shape))
        return View(buffer, operand.tensor.dtype, offset, counts, pitches), operand
