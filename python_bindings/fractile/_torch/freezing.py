"""Prepacks the weights of linear layers, and packs them again after any write.

Dynamo shares a graph between models, and between compilations of one model, so a pack cannot
belong to a graph. It belongs to the memory that it copies, and lasts while that is unchanged.

A tensor's version misses writes through ``.data``. Copy-on-write does not: it marks a storage until
anyone asks for a pointer to write through. With the other owner gone, that costs no copy.
"""

import threading
from typing import Any

import torch
from torch import fx
from torch.utils.weak import WeakIdKeyDictionary

import fractile as ft
from fractile._types.logs import warn_once

# For each storage, the packs of its views.
_packs: Any = WeakIdKeyDictionary()
_lock = threading.Lock()


def _is_private(storage: torch.UntypedStorage) -> bool:
    """NumPy, a mapped file or another process would write unseen."""
    return storage.resizable() and not storage.is_shared()


def frozen_weight(weight: torch.Tensor, is_transposed: bool) -> object:
    storage = weight.untyped_storage()
    is_parameter = isinstance(weight, torch.nn.Parameter)
    if not (is_parameter and _is_private(storage)):
        if is_parameter:
            warn_once(
                "weights that are mapped, loaded or shared are not frozen, since a write to them "
                "could go unseen; compile copy.deepcopy(model) to have them packed"
            )
        return weight.t() if is_transposed else weight
    view = weight.storage_offset(), weight.shape, weight.stride(), weight.dtype, is_transposed
    with _lock:
        is_unchanged = torch._C._is_cow_tensor(weight)  # type: ignore[attr-defined]
        if not is_unchanged or storage not in _packs:
            _packs[storage] = {}
        packs = _packs[storage]
        if view not in packs:
            data = weight.detach()
            packs[view] = ft.prepack(data.t() if is_transposed else data)
            torch._lazy_clone(data)
        return packs[view]


def freeze(call: fx.Node, right: fx.Node) -> None:
    """Makes a kernel's call take a pack of its ``right`` operand, if that may be a weight."""
    is_transposed = right.target is torch.ops.aten.t.default
    weight: Any = right.args[0] if is_transposed else right
    if weight.op == "placeholder":
        with call.graph.inserting_before(call):
            pack = call.graph.call_function(frozen_weight, (weight, is_transposed))
        call.replace_input_with(right, pack)
