"""Prepacks the weights of linear layers, for users who promise not to change them."""

from typing import Any

import torch
from torch import fx
from torch.utils.weak import WeakIdKeyDictionary

import fractile as ft

# Graphs are shared between instances of a model, so a pack belongs to its parameter.
_packs: Any = WeakIdKeyDictionary()


def frozen_weight(weight: torch.Tensor, is_transposed: bool) -> object:
    if not isinstance(weight, torch.nn.Parameter):
        return weight.t() if is_transposed else weight
    # `model.half()` keeps the parameter and replaces its data.
    data = weight.data_ptr(), weight.dtype, weight.shape
    if (kept := _packs.get(weight)) is None or kept[0] != data:
        kept = _packs[weight] = data, {}
    if is_transposed not in kept[1]:
        kept[1][is_transposed] = ft.prepack(weight.t() if is_transposed else weight)
    return kept[1][is_transposed]


def freeze(call: fx.Node, right: fx.Node) -> None:
    """Makes a kernel's call take a pack of its ``right`` operand, if that may be a weight."""
    is_transposed = right.target is torch.ops.aten.t.default
    weight: Any = right.args[0] if is_transposed else right
    if weight.op == "placeholder":
        with call.graph.inserting_before(call):
            pack = call.graph.call_function(frozen_weight, (weight, is_transposed))
        call.replace_input_with(right, pack)
