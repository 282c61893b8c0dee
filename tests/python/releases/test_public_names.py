"""A program written against a release keeps working.

Add to public.txt what a change adds. A line there may change only so as to take more.
"""

import enum
import inspect
import re
import subprocess
import sys
from pathlib import Path

import fractile as ft
from support import TESTS

PINNED = TESTS / "public.txt"


def signature(function):
    own = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in own.parameters.values()]
    return str(own.replace(parameters=bare, return_annotation=own.empty))


def describe(name, value):
    if isinstance(value, enum.EnumType):
        yield f"{name}: {', '.join(f'{member.name}={member.value}' for member in value)}"
    elif isinstance(value, type) and issubclass(value, Exception):
        bases = [base.__name__ for base in value.__mro__[1:-2]]
        yield f"{name}: {', '.join(bases)}"
    elif isinstance(value, type):
        is_made_by_users = value in (ft.Blocked, ft.Scalar, ft.Tensor, ft.Tiling)
        yield name + (signature(value) if is_made_by_users else "")
        fields = [*getattr(value, "__dataclass_fields__", ()), *getattr(value, "_fields", ())]
        for member in sorted({*vars(value), *fields}):
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", getattr(value, member, None))
    else:
        yield name + (signature(value) if callable(value) else "")


def flags(*command):
    return subprocess.check_output([*command, "--help"], text=True)


def public_names():
    for module in (ft, ft.ops, ft.frontend):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield from describe(f"{module.__name__}.{name}", value)
    x = ft.Tensor([2, 2], ft.DT_FP32)
    with ft.target("cube"):
        yield from describe("a report on the cube", type(ft.ops.softmax.profile(x, compute=False)))
    tiles = []
    ft.jit(lambda x: tiles.append(type(x))).compile(x)
    yield from describe("a tile", tiles[0])
    yield from describe("cache_info()", type(ft.cache_info()))
    tools = Path(sys.executable).parent
    for flag in sorted(set(re.findall(r"^  (--[a-z-]+)", flags(tools / "fractile-run"), re.M))):
        yield f"fractile-run {flag}"
    for flag in sorted(set(re.findall(r"--fractile-\w+", flags(tools / "fractile-opt")))):
        yield f"fractile-opt {flag}"
    for words in [[], ["cache"]]:
        choices = re.search(r"\{.*\}", flags(sys.executable, "-m", "fractile", *words))[0]
        yield " ".join(["python -m fractile", *words, choices])


def test_names_and_signatures_are_as_pinned():
    assert list(public_names()) == PINNED.read_text().splitlines()


def test_nothing_else_is_public():
    for module in (ft, ft.ops):
        assert {name for name in vars(module) if name[0] != "_"} == set(module.__all__)
