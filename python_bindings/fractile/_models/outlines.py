"""Where the tensors are among a model's arguments, or in what it returns.

An outline is a pair that JSON can hold: "tensor" or "number" and its place in the native call;
"value" and a constant; or "tuple", "list", "dict" or "object", and pairs of a key and an outline.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from fractile._types.errors import ArgumentError, BindingError

Outline = Sequence[Any]


class Outputs(dict[Any, Any]):
    """A loaded model's stand-in for a mapping or an object. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def _children(name: str, kind: str, keys: list[Any], value: Any) -> list[Any]:
    if kind == "object":
        fits = all(hasattr(value, key) for key in keys)
    elif kind == "dict":
        fits = isinstance(value, Mapping) and value.keys() == set(keys)
    else:
        fits = isinstance(value, tuple | list) and len(value) == len(keys)
    if not fits:
        what = {"object": f"an object with {keys}", "dict": f"a dict of {keys}"}
        raise ArgumentError._at(
            f"argument '{name}' must be {what.get(kind, f'a {kind} of {len(keys)}')}, as its "
            "example was"
        )
    return [getattr(value, key) if kind == "object" else value[key] for key in keys]


def _gather(name: str, outline: Outline, value: Any, found: list[Any]) -> None:
    kind, content = outline
    if kind in ("tensor", "number"):
        found.append(value)
    elif kind != "value":
        children = _children(name, kind, [key for key, _ in content], value)
        for (key, own), child in zip(content, children, strict=True):
            _gather(f"{name}[{key!r}]", own, child, found)
    elif type(value) is not type(content) or repr(value) != repr(content):
        shown = repr(value) if isinstance(value, int | float | str | None) else "another value"
        raise ArgumentError._at(
            f"argument '{name}' was compiled in as {content!r}, and cannot be {shown}",
            "Compile the model with an example of the new value.",
        )


class Parameters:
    """The arguments that the example had, by name."""

    def __init__(self, positional: Sequence[str], outlines: Mapping[str, Outline]) -> None:
        self.positional, self.outlines = positional, outlines

    def gather(self, model: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The inputs of the native call. An argument that is a constant may be left out."""
        given = dict(zip(self.positional, args, strict=False), **kwargs)
        found: list[Any] = []
        is_bound = len(given) == len(args) + len(kwargs)
        for name, outline in self.outlines.items():
            if name in given:
                _gather(name, outline, given.pop(name), found)
            else:
                is_bound &= outline[0] == "value"
        if given or not is_bound:
            passed = [*self.positional[: len(args)], *["?"] * (len(args) - len(self.positional))]
            raise BindingError._at(
                f"{model} was compiled for the arguments ({', '.join(self.outlines)}), and is "
                f"given ({', '.join([*passed, *kwargs])})"
            )
        return found


def filled(outline: Outline, results: Sequence[Any]) -> Any:
    kind, content = outline
    if kind == "tensor":
        return results[content]
    if kind in ("number", "value"):
        return results[content].item() if kind == "number" else content
    items = {key: filled(own, results) for key, own in content}
    if kind in ("dict", "object"):
        return Outputs(items)
    return tuple(items.values()) if kind == "tuple" else list(items.values())
