"""Tells whether weights are as they were when a graph was compiled with their values.

Dynamo shares a graph between models, and between compilations of one model, so what is made of a
weight cannot belong to a graph. It belongs to the weight's memory, while that is unchanged.

A tensor's version misses writes through ``.data``. Copy-on-write does not: it marks a storage until
anyone asks for a pointer to write through. With the other owner gone, that costs no copy.
"""

import threading
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from fractile._types.logs import warn_once

address_of = torch.Tensor.const_data_ptr  # type: ignore[attr-defined]
_is_marked = torch._C._is_cow_tensor  # type: ignore[attr-defined]


class _Contents:
    """Stands for what a storage holds from one write to the next."""

    def __init__(self) -> None:
        # Nodes hold this in its place, so that they do not keep alive what keeps them.
        self.key = object()
        self.kept: dict[object, object] = {}


_contents: Any = WeakIdKeyDictionary()
# How often a storage has been marked. While it stands still, no mark can have been renewed.
_markings = 0
_lock = threading.Lock()


def is_static(example: object) -> bool:
    return isinstance(example, torch.Tensor) and all(isinstance(n, int) for n in example.shape)


def may_freeze(weight: torch.Tensor) -> bool:
    """NumPy, a mapped file or another process would write unseen."""
    if not isinstance(weight, torch.nn.Parameter):
        return False
    storage = weight.untyped_storage()
    if not (is_private := storage.resizable() and not storage.is_shared()):
        warn_once(
            "weights that are mapped, loaded or shared are not frozen, since a write to them "
            "could go unseen; compile copy.deepcopy(model) to have them packed"
        )
    return is_private and weight.numel() > 0


def snapshot(weight: torch.Tensor) -> torch.Tensor:
    """Whatever is done to it leaves the weight's mark."""
    return torch._lazy_clone(weight.detach())


def _contents_of(weight: torch.Tensor) -> _Contents:
    global _markings
    storage = weight.untyped_storage()
    with _lock:
        if not _is_marked(weight) or storage not in _contents:
            _contents[storage] = _Contents()
            _markings += 1
            snapshot(weight)
        contents: _Contents = _contents[storage]
        return contents


class Marks:
    def __init__(self, weights: list[torch.Tensor]) -> None:
        self._contents, self._markings = list(map(_contents_of, weights)), _markings
        # Equal for tensors that hold the same.
        self.keys = [
            (own.key, x.storage_offset(), x.stride())
            for own, x in zip(self._contents, weights, strict=True)
        ]

    def hold_for(self, weights: list[torch.Tensor]) -> bool:
        """For tensors of the same addresses and layouts."""
        now = _markings
        if not all(map(_is_marked, weights)):
            return False
        if now != self._markings:
            if [_contents.get(x.untyped_storage()) for x in weights] != self._contents:
                return False
            self._markings = now
        return True

    def keep(self, key: object, value: object) -> None:
        """Until the first weight changes or goes, or something else is kept under this key."""
        self._contents[0].kept[key] = value
