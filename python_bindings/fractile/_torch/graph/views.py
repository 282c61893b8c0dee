"""Reshapes, permutations, slices and broadcasts.

They sort themselves: broadcasts outermost, then permutations, then reshapes, then slices. Pairs
that undo each other therefore meet, and vanish.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fractile._torch.graph import sizes
from fractile._torch.graph.nodes import LEAF, Node, Op, Role, Shape, Size, make
from fractile._torch.graph.sizes import plain, with_size

RESHAPE, PERMUTE, SLICE, EXPAND = (
    Op(name, Role.VIEW) for name in ("reshape", "permute", "slice", "expand")
)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def unexpanded(x: Node) -> Node:
    return x.operands[0] if x.op is EXPAND else x


def with_rank(x: Node, rank: int) -> Node:
    return reshape(x, (1,) * (rank - x.ndim) + x.shape)


def expand(x: Node, shape: Iterable[Size]) -> Node:
    shape = tuple(shape)
    x = with_rank(unexpanded(x), len(shape))
    return x if x.shape == shape else make(EXPAND, (x,), shape, x.dtype)


def permute(x: Node, order: Iterable[int]) -> Node:
    order = tuple(order)
    shape = tuple(x.shape[axis] for axis in order)
    if x.op is EXPAND:
        return expand(permute(x.operands[0], order), shape)
    if x.op is PERMUTE:
        return permute(x.operands[0], (x.args[1][axis] for axis in order))
    moving = [axis for axis in order if x.shape[axis] != 1]
    if moving == sorted(moving):
        return reshape(x, shape)
    return make(PERMUTE, (x, order), shape, x.dtype)


def move_axis(x: Node, old: int, new: int) -> Node:
    order = list(range(x.ndim))
    order.insert(new % x.ndim, order.pop(old))
    return permute(x, order)


def transposed(x: Node) -> Node:
    return move_axis(x, -1, -2)


def _reshape_first(x: Node, shape: Shape) -> Node | None:
    """A reshape of a permutation as a permutation of a reshape, if it is one."""
    inner, order = x.args
    ranks = [axis for axis, size in enumerate(inner.shape) if size != 1]
    runs = [
        ([ranks.index(order[axis]) for axis in old], new)
        for old, new in sizes.runs_of(x.shape, shape)
    ]
    if any(old != list(range(old[0], old[0] + len(old))) for old, _ in runs):
        return None
    stored = [axis for axis, size in enumerate(shape) if size == 1]
    stored += [axis for _, new in sorted(runs) for axis in new]
    return permute(reshape(inner, (shape[axis] for axis in stored)), inverse(stored))


def reshape(x: Node, shape: Iterable[Size]) -> Node:
    shape = tuple(shape)
    if x.shape == shape:
        return x
    if x.op is RESHAPE:
        return reshape(x.operands[0], shape)
    if x.op is PERMUTE and (swapped := _reshape_first(x, shape)):
        return swapped
    if x.op is EXPAND:
        small = sizes.reshaped_alike(x.operands[0].shape, x.shape, shape)
        if small is not None:
            return expand(reshape(x.operands[0], small), shape)
    return make(RESHAPE, (x,), shape, x.dtype)


def narrow(x: Node, axis: int, start: Size, length: Size, step: int = 1) -> Node:
    shape = with_size(x.shape, axis, length)
    if (start, shape, step) == (0, x.shape, 1):
        return x
    if x.op is EXPAND and x.operands[0].shape[axis] != 1:
        return expand(narrow(x.operands[0], axis, start, length, step), shape)
    if x.op is EXPAND and sizes.is_static([x.shape[axis]]):
        return expand(x, shape)
    if x.op is PERMUTE:
        inner, order = x.args
        return permute(narrow(inner, order[axis], start, length, step), order)
    if x.op is RESHAPE and (own := sizes.same_axis(axis, x.shape, x.operands[0].shape)) is not None:
        return reshape(narrow(x.operands[0], own, start, length, step), shape)
    return make(SLICE, (x, axis, start, step), shape, x.dtype)


def base_of(x: Node) -> Node:
    while x.role is Role.VIEW:
        x = x.operands[0]
    return x


class Place(NamedTuple):
    """Where a value lies in the memory of its base, in elements."""

    offset: Size
    strides: Shape


def place_of(x: Node) -> Place | None:
    """None if no strides describe it."""
    if x.role is not Role.VIEW:
        return Place(0, (x.op is LEAF and x.args[1]) or sizes.row_major(x.shape))
    if (inner := place_of(x.operands[0])) is None:
        return None
    (offset, strides), before = inner, x.operands[0].shape
    if x.op is PERMUTE:
        return Place(offset, tuple(strides[axis] for axis in x.args[1]))
    if x.op is EXPAND:
        pairs = zip(before, strides, strict=True)
        return Place(offset, tuple(0 if size == 1 else stride for size, stride in pairs))
    if x.op is SLICE:
        _, axis, start, step = x.args
        moved = plain(offset + start * strides[axis])
        return Place(moved, with_size(strides, axis, plain(step * strides[axis])))
    result = [1] * x.ndim
    for old, new in sizes.runs_of(before, x.shape):
        pitches = sizes.row_major(tuple(before[axis] for axis in old))
        last = strides[old[-1]] if old else 1
        if any(strides[axis] != plain(last * own) for axis, own in zip(old, pitches, strict=True)):
            return None
        for axis, pitch in zip(new, sizes.row_major(tuple(x.shape[a] for a in new)), strict=True):
            result[axis] = plain(last * pitch)
    return Place(offset, tuple(result))
