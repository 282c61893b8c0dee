"""Finds out whether an exported program is still its module where a dynamic size is 0 or 1.

``torch.export`` traces as if each were 2 or more, so it misses an ``if`` on such a size.
"""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree


def _shrunk(example: Any, fake: Any, symbol: Any, size: int) -> Any:
    """The example, as it is when the symbol has this value."""

    def sized(own: Any, given: int) -> int:
        if not isinstance(own, torch.SymInt) or symbol not in own.node.expr.free_symbols:
            return given
        return int(own.node.shape_env.size_hint(own.node.expr.subs(symbol, size)))

    if not isinstance(example, torch.Tensor):
        return sized(fake, example)
    return example[tuple(map(slice, map(sized, fake.shape, example.shape)))].clone()


def _agrees(module: torch.nn.Module, program: ExportedProgram, symbol: Any, size: int) -> bool:
    held = {**program.state_dict, **program.constants}
    examples = iter(pytree.tree_leaves(program.example_inputs))
    nodes = program.graph.find_nodes(op="placeholder")
    inputs, given, changing = [], [], []
    for spec, node in zip(program.graph_signature.input_specs, nodes, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            example = next(examples)
            inputs.append(_shrunk(example, node.meta.get("val"), symbol, size))
            given.append(_shrunk(example, node.meta.get("val"), symbol, size))
        elif spec.kind is InputKind.PARAMETER:
            inputs.append(held[spec.target])
        else:
            inputs.append(held[spec.target].clone())
            changing.append((held[spec.target], inputs[-1].clone()))
    places = [(own, dict(vars(own)), dict(own._buffers)) for own in module.modules()]
    args, kwargs = program.call_spec.in_spec.unflatten(given)
    try:
        actual, expected = (
            program.graph_module(*inputs),
            pytree.tree_leaves(module(*args, **kwargs)),
        )
        torch.testing.assert_close(list(actual), expected, equal_nan=True, rtol=1e-2, atol=1e-3)
    except Exception:
        return False
    finally:
        for tensor, before in changing:
            if not torch.equal(tensor, before):
                tensor.copy_(before)
        for own, attributes, buffers in places:
            vars(own).update(attributes)
            own._buffers.update(buffers)
    return True


def least_size(
    module: torch.nn.Module, program: ExportedProgram, symbol: Any, declared: int
) -> int:
    """For a symbol whose range starts at 2 or below."""
    least = 2
    with torch.no_grad():
        while least > (declared == 1) and _agrees(module, program, symbol, least - 1):
            least -= 1
    return least
