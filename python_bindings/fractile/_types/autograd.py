"""Keeps a call on torch tensors from dropping a gradient without a word.

Where no gradient can be generated, what a call makes of a tensor that requires grad requires grad
too, and raises if ``backward()`` reaches it.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from fractile._types.errors import AutogradError, Place, user_place
from fractile._types.tensors import is_torch

_REMEDY = (
    "Only a kernel that is called on plain torch tensors has one. Call this on x.detach(), or "
    "under torch.no_grad(), if no gradient should pass through it."
)

# Why this thread's next call has no gradient.
_reason: ContextVar[str] = ContextVar("fractile.reason", default="")


def dead_end_because(error: Exception) -> None:
    _reason.set(str(error))


class _Access(NamedTuple):
    name: str
    tensor: Any
    is_read: bool
    is_written: bool


def torch_tensor_of(value: object) -> Any:
    """The tensor that holds the memory, or None."""
    data = value if is_torch(value) else getattr(value, "_data", None)
    return data if is_torch(data) else None


def mark_written(value: object) -> None:
    """Lets autograd know, so that it refuses to use a value that it saved earlier."""
    if (tensor := torch_tensor_of(value)) is not None:
        sys.modules["torch"].autograd.graph.increment_version(tensor)


@functools.cache
def _dead_end() -> Any:
    class NoGradient(sys.modules["torch"].autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, tensor: Any, call: tuple[str, Place, str], *_: Any) -> Any:
            context.call = call
            context.mark_dirty(tensor)
            return tensor

        @staticmethod
        def backward(context: Any, _: object) -> None:
            name, place, why = context.call
            raise AutogradError._at(f"backward() reached {name}, which has no gradient", why, place)

    return NoGradient


def link(name: str, accesses: Iterable[tuple[str, object, bool, bool]]) -> Callable[[object], None]:
    """Comes before anything is written. What it gives takes what the call returns."""
    given = (_Access(own, torch_tensor_of(value), *use) for own, value, *use in accesses)
    tensors = [access for access in given if access.tensor is not None]
    if not tensors:
        return lambda _: None
    torch, place, why = sys.modules["torch"], user_place(), _reason.get() or _REMEDY
    _reason.set("")
    is_recording, sources = torch.is_grad_enabled(), []
    for own, tensor, is_read, is_written in tensors:
        _require_no_tangent(name, own, tensor)
        if is_recording and tensor.requires_grad:
            sources += [tensor] * is_read
            if is_written:
                require_no_leaf(own, tensor)

    def attach(tensor: Any) -> None:
        others = [source for source in sources if source is not tensor]
        if is_recording and tensor.is_floating_point() and (others or tensor.requires_grad):
            _dead_end().apply(tensor, (name, place, why), *others)

    for access in tensors:
        if access.is_written:
            attach(access.tensor)

    def finish(returned: object) -> None:
        for result in map(torch_tensor_of, returned if type(returned) is tuple else [returned]):
            if result is not None and all(result is not access.tensor for access in tensors):
                attach(result)

    return finish


def _require_no_tangent(name: str, own: str, tensor: Any) -> None:
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise AutogradError._at(f"'{own}' has a tangent, and {name} has no forward derivative")


def require_no_leaf(own: str, tensor: Any) -> None:
    if (tensor if tensor._base is None else tensor._base).is_leaf:
        raise AutogradError._at(
            f"the kernel writes to '{own}', a leaf that requires grad, or a view of one",
            "Call it under torch.no_grad().",
        )
