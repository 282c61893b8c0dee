"""Chooses the values that are stored. Each of the rest joins the kernel of its users.

Kernels stay small, so that layers share them: a product with its epilogue, a chain of maps and row
ops, or one op that is whole.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from fractile._torch.graph.nodes import Node, Role, users_of

_FUSING = (Role.MAP, Role.MOVE, Role.ROW)
_MOST_MEMBERS = 64


@dataclass(eq=False)
class _Group:
    members: list[Node] = field(default_factory=list)
    product: Node | None = None


def find_groups(nodes: list[Node], stored: Collection[Node]) -> list[list[Node]]:
    """``nodes`` are those that a call computes, in order. A group ends in its stored value."""
    users = users_of(nodes)
    # The product whose epilogue each map could end, and the maps of a row op's result.
    products: dict[Node, Node] = {}
    from_rows: set[Node] = set()
    for node in nodes:
        alike = [x for x in node.operands if x.shape == node.shape and node.role is Role.MAP]
        carried = [products[x] for x in alike if x in products and len(users[x]) == 1]
        if node.role is Role.PRODUCT or carried:
            products[node] = max(carried or [node], key=lambda own: own.serial)
        if node.role is Role.ROW or from_rows.intersection(alike):
            from_rows.add(node)

    homes: dict[Node, _Group] = {}
    # The members from which only maps of their shape lead to the stored value.
    elementwise: set[Node] = set()

    def is_epilogue(node: Node) -> bool:
        return all(
            own.role is Role.MAP and own.shape == node.shape and own in elementwise
            for own in users[node]
        )

    def home_of(node: Node) -> _Group | None:
        if node in stored or node.role not in (*_FUSING, Role.PRODUCT):
            return None
        if any(own.role not in _FUSING for own in users[node]):
            return None
        group, *others = {homes[own] for own in users[node]}
        if others or len(group.members) >= _MOST_MEMBERS:
            return None
        if node in products:
            return group if is_epilogue(node) and group.product in (None, products[node]) else None
        is_spread = any(own.role is Role.MAP and own.shape != node.shape for own in users[node])
        return None if is_spread and node.operands and node not in from_rows else group

    groups = []
    for node in reversed(nodes):
        if node.role in (Role.LEAF, Role.VIEW, Role.ITEM):
            continue
        if (group := home_of(node)) is None:
            groups.append(group := _Group())
        if not group.members or is_epilogue(node):
            elementwise.add(node)
        group.members.insert(0, node)
        group.product = products.get(node, group.product)
        homes[node] = group
    return [group.members for group in reversed(groups)]
