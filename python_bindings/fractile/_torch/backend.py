"""``torch.compile(model, backend="fractile")``."""

import collections
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch import fx
from torch._dynamo.backends.common import aot_autograd

from fractile._torch import freezing, rewriting
from fractile._torch.grouping import find_regions
from fractile._types.errors import ArgumentError
from fractile._types.logs import log

_LINEAR = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)


def _census(nodes: Iterable[fx.Node]) -> str:
    """Views cost nothing, so they go uncounted."""
    names = collections.Counter(
        node.target.overloadpacket.__name__
        for node in nodes
        if isinstance(node.target, torch._ops.OpOverload) and not node.target.is_view
    )
    return ", ".join(f"{name} x{count}" for name, count in names.most_common()) or "nothing"


def _forward(module: fx.GraphModule, _: object, freeze: bool = False) -> Any:
    graph = module.graph
    graph.eliminate_dead_code()
    before, kernels = list(graph.nodes), 0
    for region in find_regions(graph):
        first = region.nodes[0]
        right: Any = first.args[-1] if first.target in _LINEAR else None
        if call := rewriting.replace(region.nodes):
            kernels += 1
            if freeze and right:
                freezing.freeze(call, right)
    kept = set(graph.nodes)
    taken = _census(node for node in before if node not in kept)
    graph.eliminate_dead_code()
    log.info("fractile: %d kernels take %s; PyTorch keeps %s", kernels, taken, _census(graph.nodes))
    module.recompile()
    return make_boxed_func(module.forward)


def _backward(module: fx.GraphModule, _: object) -> Any:
    log.info("fractile: PyTorch keeps the backward graph")
    return make_boxed_func(module.forward)


def compile_graph(
    module: fx.GraphModule,
    example_inputs: list[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """The one option is ``freeze``. The modes are Inductor's, and mean nothing here."""
    settings = dict(options or {})
    freeze = bool(settings.pop("freeze", False))
    if settings:
        raise ArgumentError(f"the back end's one option is 'freeze', not {next(iter(settings))!r}")
    inference = functools.partial(_forward, freeze=freeze)
    backend = aot_autograd(
        fw_compiler=_forward, bw_compiler=_backward, inference_compiler=inference
    )
    return backend(module, example_inputs)
