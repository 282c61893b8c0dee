"""The table of rules.

A rule takes what PyTorch says of the result, and then the op's arguments. Tensors reach it as
nodes, and dynamic sizes as expressions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

from fractile._torch.graph.nodes import UnsupportedError

_F = TypeVar("_F", bound=Callable[..., Any])


class Rule(NamedTuple):
    function: Callable[..., Any]
    # If so its first argument is a ``Value``, and it gives cells of the same memory.
    is_view: bool


# By overload, or by packet for all of its overloads.
RULES: dict[Any, Rule] = {}
# In PyTorch's own ops. One that gives ``NotImplemented`` leaves it to PyTorch's decomposition.
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}


def _ops(names: str) -> list[Any]:
    """Such as "add max.dim prims::iota"."""
    found = []
    for name in names.split():
        space, _, rest = name.rpartition("::")
        packet, _, overload = rest.partition(".")
        op = getattr(getattr(torch.ops, space or "aten"), packet)
        found.append(getattr(op, overload) if overload else op)
    return found


def rule(names: str, is_view: bool = False) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        RULES.update(dict.fromkeys(_ops(names), Rule(function, is_view)))
        return function

    return register


def decomposition(names: str) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        DECOMPOSITIONS.update(dict.fromkeys(_ops(names), function))
        return function

    return register


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def constant(value: Any, what: str) -> Any:
    need(not hasattr(value, "free_symbols"), f"{what} is dynamic")
    return value


def axis_of(dim: int, rank: int) -> int:
    return dim % max(rank, 1)


_FP32 = torch.finfo(torch.float32)


def is_ordinary(factor: Any) -> bool:
    """At 0 and at infinity, where eager gives NaN depends on which of its kernels runs."""
    return bool(_FP32.tiny <= abs(constant(factor, "a factor")) <= _FP32.max)
