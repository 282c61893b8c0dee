"""``ft.compile_model``. PyTorch is imported only when it is called."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fractile._models.model import Model

Quantize = Mapping[str, Any] | Callable[[str], Mapping[str, Any] | None] | None


def compile_model(
    model: Any,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    quantize: Quantize = None,
) -> Model:
    """Compiles an ``nn.Module`` with example inputs, or a ``torch.export`` program, for inference
    on the current target. The weights are a snapshot.

    ``dynamic_shapes`` is ``torch.export.export``'s. ``quantize`` has ``ft.quantize``'s keywords
    for the linear layers, or is a function from a layer's name to those or to None.
    """
    exported = importlib.import_module("fractile._torch.exported")
    compiled: Model = exported.compile_model(model, args, kwargs, dynamic_shapes, quantize)
    return compiled
