"""Tensors as the importer holds them: what PyTorch says of each, and which share memory."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

import torch

from fractile._torch.graph import indexing, views
from fractile._torch.graph.nodes import Node, Shape, Size, UnsupportedError


class Like(NamedTuple):
    """A tensor without its data."""

    shape: Shape
    dtype: torch.dtype
    strides: Shape


class Cell:
    """Memory, which holds one value after another."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def read(self) -> Node:
        return self._node

    def write(self, value: Node) -> None:
        self._node = value

    def view(self, look: Callable[[Node], Node], put: Callable[[Node, Node], Node]) -> "Cell":
        """``put`` takes the whole and a new part, and gives the new whole."""
        return _View(self, look, put)

    def reshape(self, shape: Shape) -> "Cell":
        return self.view(
            lambda x: views.reshape(x, shape), lambda x, new: views.reshape(new, x.shape)
        )

    def permute(self, order: Iterable[int]) -> "Cell":
        own = list(order)
        return self.view(
            lambda x: views.permute(x, own), lambda _, new: views.permute(new, views.inverse(own))
        )

    def narrow(self, axis: int, start: Size, length: Size, step: int = 1) -> "Cell":
        return self.view(
            lambda x: views.narrow(x, axis, start, length, step),
            lambda x, new: indexing.put_slice(x, new, axis, start, step),
        )

    def read_only(self, what: str, look: Callable[[Node], Node]) -> "Cell":
        def refuse(*_: Node) -> NoReturn:
            raise UnsupportedError(f"it writes through {what}")

        return self.view(look, refuse)


class _View(Cell):
    def __init__(
        self, whole: Cell, look: Callable[[Node], Node], put: Callable[[Node, Node], Node]
    ) -> None:
        self._whole, self._look, self._put = whole, look, put
        self._seen = whole.read()
        super().__init__(look(self._seen))

    def read(self) -> Node:
        if (now := self._whole.read()) is not self._seen:
            self._seen, self._node = now, self._look(now)
        return self._node

    def write(self, value: Node) -> None:
        self._whole.write(self._put(self._whole.read(), value))


class Missing(Cell):
    """A result that cannot be computed, which matters only if it is used."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def read(self) -> NoReturn:
        raise UnsupportedError(self.reason)


class Value:
    def __init__(self, cell: Cell, like: Like) -> None:
        self.cell, self.like = cell, like


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Goes into lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: mapped(change, own) for key, own in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Like):
        return tuple(mapped(change, own) for own in value)
    return change(value)
