"""Asks eager PyTorch whether it takes an op's arguments.

Fake tensors skip many of its checks: of mixed dtypes, of booleans, of a bias's length, of a number
that overflows a half float. So each distinct op is run once on zeros, and one that raises stays
with PyTorch, which raises the same when the model runs.
"""

import contextlib
import functools
from typing import Any, NamedTuple

import torch
from torch import fx

_REFUSALS = (RuntimeError, ValueError, TypeError, IndexError, OverflowError)


def hint(number: Any) -> Any:
    """What a symbolic number is in this call, or 1 if data decide. ``int`` would pin it."""
    if not isinstance(number, torch.SymInt | torch.SymFloat):
        return number
    return number.node.pytype(1 if number.node.hint is None else number.node.hint)


class _Blank(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


def _outline(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return tuple(map(_outline, argument))
    value = argument.meta["val"] if isinstance(argument, fx.Node) else argument
    if isinstance(value, torch.Tensor):
        return _Blank(tuple(map(hint, value.shape)), value.dtype)
    return hint(value)


def _real(filling: int, outline: Any) -> Any:
    if isinstance(outline, _Blank):
        return torch.full(outline.shape, filling, dtype=outline.dtype, device="cpu")
    return [_real(filling, own) for own in outline] if isinstance(outline, tuple) else outline


@functools.lru_cache(4096)
def _result(op: Any, args: Any, kwargs: Any, spelling: str) -> object:
    """``spelling`` tells 1 from 1.0 and True, which compare equal."""
    # Zeros suit indices, and ones divisors.
    for filling in (0, 1):
        with contextlib.suppress(*_REFUSALS), torch.autocast("cpu", enabled=False):
            result = op(*_real(filling, args), **dict(_real(filling, kwargs)))
            return _outline(result[0] if isinstance(result, tuple | list) else result)
    return NotImplemented


def eager_agrees(node: fx.Node) -> bool:
    """Whether eager runs the node's op, and gives the shape and dtype that the graph says."""
    value = node.meta.get("val")
    arguments = _outline([node.args, list(node.kwargs.items())])
    expected = _outline(value[0] if isinstance(value, tuple | list) else value)
    with torch.random.fork_rng():
        return bool(_result(node.target, *arguments, repr(arguments)) == expected)
