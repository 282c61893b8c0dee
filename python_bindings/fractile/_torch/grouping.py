"""Cuts a graph into regions, each a product or a norm with the elementwise ops that follow it."""

import operator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from fractile._torch.forms import accepts, takes_any_number
from fractile._torch.lowerings import LOWERINGS, Role
from fractile._torch.rehearsal import eager_agrees

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_READABLE = (*_FLOATS, torch.bool, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)

_MOST_STEPS = 64
# Fewer elementwise ops than this gain too little by fusing to be worth a compilation.
_LEAST_ARITHMETIC = 3


def value_of(node: fx.Node) -> Any:
    """A fake tensor or a number. Of several results, the first."""
    value = node.meta.get("val")
    return value[0] if isinstance(value, tuple | list) and value else value


def role_of(node: fx.Node) -> Role:
    return LOWERINGS[node.target].role


def _is_plain(value: object, dtypes: tuple[torch.dtype, ...]) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.dtype in dtypes
        and value.device.type == "cpu"
        and value.layout is torch.strided
        and not value.is_neg()
        and not free_unbacked_symbols(value)
        and not any(isinstance(size, int) and size == 0 for size in value.shape)
    )


def _is_readable(operand: fx.Node, node: fx.Node) -> bool:
    value = value_of(operand)
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return takes_any_number(node, operand)
    return _is_plain(value, _READABLE)


def _is_supported(node: fx.Node) -> bool:
    if node.op != "call_function" or node.target not in LOWERINGS:
        return False
    if not _is_plain(value := value_of(node), _FLOATS):
        return False
    if isinstance(node.meta["val"], tuple | list) and any(
        user.target is not operator.getitem or user.args[1] != 0 for user in node.users
    ):
        return False
    if role_of(node) is Role.VIEW:
        return sum(not isinstance(size, int) for size in value.shape) <= 1
    if not all(_is_readable(operand, node) for operand in node.all_input_nodes):
        return False
    return node.target is operator.getitem or (accepts(node) and eager_agrees(node, value))


@dataclass(eq=False)
class Region:
    nodes: list[fx.Node] = field(default_factory=list)
    # A kernel runs where its last node stood, so none may join once another has read from it.
    is_open: bool = True

    @property
    def is_worthwhile(self) -> bool:
        roles = list(map(role_of, self.nodes))
        return roles[0] is not Role.ARITHMETIC or roles.count(roles[0]) >= _LEAST_ARITHMETIC


def find_regions(graph: fx.Graph) -> list[Region]:
    regions: list[Region] = []
    homes: dict[fx.Node, Region] = {}
    for node in graph.nodes:
        sources = [homes[own] for own in node.all_input_nodes if own in homes]
        home = None
        if _is_supported(node):
            role = role_of(node)
            # The first result of an op always belongs to that op's region.
            has_room = node.target is operator.getitem
            joinable = [
                s for s in sources if s.is_open and (has_room or len(s.nodes) < _MOST_STEPS)
            ]
            if joinable and role not in (Role.PRODUCT, Role.NORM):
                home = max(joinable, key=lambda s: (s.is_worthwhile, s.nodes[-1]))
            elif role not in (Role.COPY, Role.VIEW):
                regions.append(home := Region())
        is_mutation = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
        for region in regions if is_mutation else sources:
            region.is_open &= region is home
        if home:
            home.nodes.append(node)
            homes[node] = home
    return [region for region in regions if region.is_worthwhile]
