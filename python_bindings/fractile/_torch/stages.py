"""Cuts a large training graph into stages.

A native call holds all its inputs and results throughout. In stages, what the forward pass saved
is freed as the gradients are made, as it is in eager mode.
"""

import torch
from torch import fx

from fractile._torch.rehearsal import hint

_MOST_STAGES = 12
_LEAST_BYTES = 4 << 20

# Nothing fuses into the operands of these, so a stage that starts at one costs no pass over memory.
_STARTS = ("mm", "addmm", "bmm", "convolution", "convolution_backward", "embedding_dense_backward")


def _memory_of(node: fx.Node) -> tuple[object, int]:
    x = node.meta.get("val")
    if not isinstance(x, torch.Tensor) or x.layout is not torch.strided:
        return None, 0
    return x.untyped_storage()._cdata, hint(x.untyped_storage().nbytes())


def first_nodes(graph: fx.Graph) -> set[fx.Node]:
    """Of each stage but the first. The stages take in and give out about as many bytes each."""
    ends = [*graph.find_nodes(op="placeholder"), *graph.output_node().all_input_nodes]
    sizes = dict(map(_memory_of, ends))
    last_users = {
        _memory_of(own)[0]: node
        for node in graph.nodes
        if node.op == "call_function"
        for own in (node, *node.all_input_nodes)
    }
    settled = dict.fromkeys(graph.nodes, 0)
    for memory, node in last_users.items():
        settled[node] += sizes.get(memory, 0)
    share, pending, found = max(sum(sizes.values()) // _MOST_STAGES, _LEAST_BYTES), 0, set()
    for node, count in settled.items():
        if pending >= share and getattr(node.target, "_opname", None) in _STARTS:
            found.add(node)
            pending = 0
        pending += count
    return found
