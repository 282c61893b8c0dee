"""Asks eager PyTorch whether it takes an op's arguments.

Fake tensors skip many of its checks: of mixed dtypes, of booleans, of a bias's length, of a number
that overflows a half float. So each distinct op is run once on zeros, and one that raises stays
with PyTorch, which raises the same when the model runs.
"""

import functools
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._subclasses.fake_tensor import unset_fake_temporarily


def hint(number: Any) -> Any:
    """What a symbolic number is in this call, or 1 if data decide. ``int`` would pin it."""
    if not isinstance(number, torch.SymInt | torch.SymFloat):
        return number
    return number.node.pytype(1 if number.node.hint is None else number.node.hint)


class _Zeros(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


def _outline(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return tuple(map(_outline, argument))
    value = argument.meta["val"] if isinstance(argument, fx.Node) else argument
    if isinstance(value, torch.Tensor):
        return _Zeros(tuple(map(hint, value.shape)), value.dtype)
    return hint(value)


def _real(outline: Any) -> Any:
    if isinstance(outline, _Zeros):
        return torch.zeros(outline.shape, dtype=outline.dtype, device="cpu")
    return outline


@functools.lru_cache(4096)
def _result(op: Any, args: Any, kwargs: Any, spelling: str) -> object:
    """``spelling`` tells 1 from 1.0 and True, which compare equal."""
    with unset_fake_temporarily(), torch.autocast("cpu", enabled=False):
        try:
            result = op(*map(_real, args), **{name: _real(x) for name, x in kwargs})
        except (RuntimeError, ValueError, TypeError, IndexError, OverflowError):
            return None
    return _outline(result[0] if isinstance(result, tuple) else result)


def eager_agrees(node: fx.Node, value: torch.Tensor) -> bool:
    """Whether eager runs the node's op, and gives the shape and dtype of ``value``."""
    arguments = _outline([node.args, list(node.kwargs.items())])
    return bool(_result(node.target, *arguments, repr(arguments)) == _outline(value))
