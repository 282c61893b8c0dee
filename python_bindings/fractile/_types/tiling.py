"""``ft.Tiling``."""

import json
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fractile._types.errors import ArgumentError

Setting = bool | int | str | tuple[int, ...]

# JSON can spell half of a surrogate pair, which no encoding of the kernel's text can hold.
_SURROGATE = re.compile("[\ud800-\udfff]")


def _is_integer(value: Any) -> bool:
    return (
        type(value) is not bool and isinstance(value, int | np.integer) and abs(int(value)) < 2**63
    )


def _as_setting(name: str, value: Any) -> Setting:
    for word in (name, value):
        if isinstance(word, str) and _SURROGATE.search(word):
            raise ArgumentError._at(f"a tiling cannot hold {word!r}, which is not Unicode text")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return value
    if _is_integer(value):
        return operator.index(value)
    if isinstance(value, list | tuple) and all(map(_is_integer, value)):
        return tuple(map(operator.index, value))
    raise ArgumentError._at(
        f"the tiling's '{name}' must be an integer, a bool, a string or sizes, not {value!r}"
    )


class Tiling(Mapping[str, Setting]):
    """Choices for the compiler to obey, such as ``Tiling(kc=128)``. It makes the others itself.

    Fields read as attributes and as items, so ``Tiling(**{**tiling, "kc": 64})`` changes one.
    """

    __module__ = "fractile"

    def __init__(self, /, **fields: Setting | list[int]) -> None:
        self._fields = {name: _as_setting(name, value) for name, value in fields.items()}

    def __getitem__(self, name: str) -> Setting:
        return self._fields[name]

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_fields"][name]
        except KeyError:
            raise AttributeError(f"this tiling has no field {name!r}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tiling) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(frozenset(self._fields.items()))

    def __repr__(self) -> str:
        return f"ft.Tiling({show(self)})"

    def to_json(self) -> str:
        return json.dumps(self._fields)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Tiling":
        try:
            fields = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, TypeError, RecursionError) as error:
            raise ArgumentError._at(
                f"a tiling is a JSON object, and this is not: {error}"
            ) from None
        if not isinstance(fields, dict):
            raise ArgumentError._at(f"a tiling is a JSON object, not {type(fields).__name__}")
        return cls(**fields)


def show(fields: Mapping[str, Setting]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in fields.items())
