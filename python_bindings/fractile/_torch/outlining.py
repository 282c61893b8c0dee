"""Takes the outline of a module's arguments, or of what it returns."""

from collections.abc import Iterator
from typing import Any

from torch.utils import _pytree as pytree

from fractile._models.outlines import Outline


class Leaf:
    def __init__(self, kind: str, content: Any) -> None:
        self.outline = kind, content


def _children(value: Any) -> list[tuple[Any, Any]]:
    pairs, _ = pytree.tree_flatten_with_path(value, is_leaf=lambda own: own is not value)
    return [(path[0], child) for path, child in pairs]


def _key(entry: Any) -> Any:
    if isinstance(entry, pytree.SequenceKey):
        return entry.idx
    return entry.key if isinstance(entry, pytree.MappingKey) else entry.name


def outline_of(value: Any) -> Outline:
    """Of containers with a ``Leaf`` in each place."""
    if isinstance(value, Leaf):
        return value.outline
    children = _children(value)
    if isinstance(value, tuple | list):
        kind = "tuple" if isinstance(value, tuple) else "list"
        return kind, [(i, outline_of(child)) for i, (_, child) in enumerate(children)]
    is_object = any(isinstance(entry, pytree.GetAttrKey) for entry, _ in children)
    pairs = [(_key(entry), outline_of(child)) for entry, child in children]
    return "object" if is_object else "dict", pairs


def names_in(name: str, value: Any) -> Iterator[str]:
    """Of each ``Leaf``."""
    for path, _ in pytree.tree_flatten_with_path(value)[0]:
        yield name + "".join(f"[{_key(entry)!r}]" for entry in path)
