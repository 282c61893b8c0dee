"""Finds out whether an exported program is still its module where a dynamic size is 0 or 1.

``torch.export`` traces as if each were 2 or more, so it misses an ``if`` on such a size.
"""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree


def _shrunk(example: Any, fake: Any, values: dict[Any, int]) -> Any:
    """The example, as it is when the symbols have these values."""

    def sized(own: Any, given: int) -> int:
        if not isinstance(own, torch.SymInt) or values.keys().isdisjoint(
            own.node.expr.free_symbols
        ):
            return given
        return int(own.node.shape_env.optimization_hint(own.node.expr.subs(values)))

    if not isinstance(example, torch.Tensor):
        return sized(fake, example)
    part = example[tuple(map(slice, map(sized, fake.shape, example.shape)))].clone()
    if part.is_floating_point():
        # Examples are often all zeros or ones, on which different branches may agree.
        part += torch.rand(part.shape, generator=torch.Generator().manual_seed(0))
    return part


def _agrees(module: torch.nn.Module, program: ExportedProgram, values: dict[Any, int]) -> bool:
    held = {**program.state_dict, **program.constants}
    examples = iter(pytree.tree_leaves(program.example_inputs))
    nodes = program.graph.find_nodes(op="placeholder")
    inputs, given, changing = [], [], []
    for spec, node in zip(program.graph_signature.input_specs, nodes, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            example = next(examples)
            inputs.append(_shrunk(example, node.meta.get("val"), values))
            given.append(_shrunk(example, node.meta.get("val"), values))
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
        torch.testing.assert_close(list(actual), expected, equal_nan=True, rtol=1e-3, atol=1e-4)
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
    module: torch.nn.Module, program: ExportedProgram, alike: list[Any], lowest: int
) -> int:
    """Of the first symbol. The others are equal to it in the example, and may have to stay so."""
    least = 2
    with torch.no_grad():
        while least > lowest and any(
            _agrees(module, program, dict.fromkeys(own, least - 1))
            for own in dict.fromkeys([tuple(alike[:1]), tuple(alike)])
        ):
            least -= 1
    return least
