"""The variables and attributes that one function names, and how much of each it can see."""

import dis
import enum
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, NamedTuple


class Use(enum.IntEnum):
    """A lesser one covers a greater."""

    WHOLE = 0
    # A dict of attributes, of which only the used ones matter.
    TABLE = 1
    # Only an array's shape and dtype matter, and only the type of a list or a number.
    OUTLINE = 2


# By name. A class stands for all the attributes of its instances, and None for all names.
Uses = dict[str | type | None, Use]

ALL: Uses = {None: Use.WHOLE}


def add_uses(uses: Uses, more: Uses) -> None:
    for name, use in more.items():
        if uses.setdefault(name, use) > use:
            uses[name] = use


@dataclass(frozen=True)
class Probe:
    """Its state is what ``read`` gives of the subject."""

    read: Callable[[Any], object]
    subject: object


class Guard(NamedTuple):
    """What is under a name in a dict, a class or a cell, and then on through modules; the code of
    a function; or, with no path, the holder itself. The compiled module reads by position."""

    holder: object
    path: tuple[str, ...] = ()
    label: str = ""

    @property
    def place(self) -> object:
        holder = self.holder
        return (
            (id(holder.subject), holder.read) if type(holder) is Probe else (id(holder), self.path)
        )

    @property
    def name(self) -> str:
        """What a message calls it."""
        is_named = isinstance(self.holder, type | FunctionType)
        owner = [self.holder.__name__] if is_named else []  # type: ignore[attr-defined]
        return self.label or ".".join([*owner, *self.path]) or "some Python state"


class Names(NamedTuple):
    uses: Uses
    # Each global, with the attributes that are taken from it there and then.
    globals: tuple[tuple[str, ...], ...]
    # Each module, and how many packages up a relative import starts.
    imports: tuple[tuple[str, int], ...]
    # The names with which it may reach an attribute that it does not spell out.
    reflections: frozenset[str]


BY_NAME = frozenset({"getattr", "hasattr"})
REFLECTIVE = BY_NAME | {
    *("vars", "dir", "locals", "attrgetter", "methodcaller"),
    *("__dict__", "__getattribute__", "__getstate__", "__reduce__", "__reduce_ex__"),
}

_OUTLINES = {
    "shape",
    "ndim",
    "dtype",
    "size",
    "itemsize",
    "nbytes",
    "numel",
    "dim",
    "append",
    "extend",
}
_PADDING = ("EXTENDED_ARG", "PRECALL", "PUSH_NULL", "NOP", "NOT_TAKEN", "SWAP")
_LETTERS = {
    "G": "LOAD_GLOBAL|LOAD_NAME|LOAD_FROM_DICT_OR_GLOBALS",
    "D": "LOAD_DEREF|LOAD_CLASSDEREF|LOAD_FROM_DICT_OR_DEREF",
    "A": "LOAD_ATTR|LOAD_METHOD|LOAD_SUPER_ATTR|IMPORT_FROM",
    "L": "LOAD_FAST|LOAD_FAST_BORROW|LOAD_FAST_CHECK",
    "K": "LOAD_CONST|LOAD_SMALL_INT",
    "g": "STORE_GLOBAL|DELETE_GLOBAL",
    "s": "STORE_DEREF|STORE_ATTR|DELETE_DEREF|DELETE_ATTR",
    "?": "POP_JUMP.*_NONE",
    "=": "IS_OP",
    "B": "BINARY_OP",
    "C": "CALL",
    "I": "IMPORT_NAME",
    "M": "MATCH_CLASS",
}
# getattr(x.y, "name") and getattr(x.y, "name", z), from after the load of `getattr`.
_SPELT_OUT = re.compile(r"[GDL]A*(K)(?:[GDLK]A*)?C")


@functools.cache
def _letter(opname: str) -> str:
    return next((letter for letter, ops in _LETTERS.items() if re.fullmatch(ops, opname)), ".")


def _is_outline(name: str, letters: str, after: Sequence[dis.Instruction]) -> bool:
    """Whether the value just loaded is only measured, tested for None, or added to."""
    if letters.startswith("A"):
        return after[0].argval in _OUTLINES
    if re.match("KB[gs]", letters):
        return after[1].argrepr == "+=" and after[2].argval == name
    return letters.startswith("?") or (letters.startswith("K=") and after[0].argval is None)


def _attributes(letters: str, after: Sequence[dis.Instruction]) -> Iterator[str]:
    return (each.argval for each in after[: len(letters) - len(letters.lstrip("A"))])


@functools.lru_cache(maxsize=4096)
def names_of(code: CodeType) -> Names:
    """The functions within it do not count: each has its turn if it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    letters = "".join(_letter(step.opname) for step in steps)
    # C code calls some methods by name.
    uses: Uses = {code.co_name: Use.WHOLE}
    paths, imports, reflections = [], [], set()
    for i, (letter, step) in enumerate(zip(letters, steps, strict=True)):
        name, rest, after = step.argval, letters[i + 1 : i + 16], steps[i + 1 : i + 16]
        if letter in "GDAgs":
            is_outline = letter in "gs" or _is_outline(name, rest, after)
            add_uses(uses, {name: Use.OUTLINE if is_outline else Use.WHOLE})
        if letter in "Gg":
            paths.append((name, *_attributes(rest, after)))
        if letter in "GA" and name in REFLECTIVE:
            if name in BY_NAME and (spelt := _SPELT_OUT.match(rest)):
                uses[after[spelt.start(1)].argval] = Use.WHOLE
            else:
                reflections.add(name)
        elif letter == "I":
            imports.append((name, steps[i - 2].argval))
        elif letter == "M":
            reflections.add("match")
    return Names(uses, tuple(dict.fromkeys(paths)), tuple(imports), frozenset(reflections))
