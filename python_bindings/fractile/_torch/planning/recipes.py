"""A few ops without their tensors, and the kernel that runs them.

Equal recipes share one kernel, so a model's equal layers are traced and compiled once.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
import torch

import fractile as ft
from fractile._cache.programs import get_tuned_program
from fractile._export.source import make_runnable
from fractile._guards.reads import Reads
from fractile._interpret.call import interpret
from fractile._jit.threads import standard_float_mode
from fractile._language.calls import Parameter
from fractile._language.elementwise import in_dtype
from fractile._language.sizes import as_size
from fractile._language.tile import Tile
from fractile._language.weights import QuantizedTile
from fractile._models.plan import PlanKernel
from fractile._targets.target import Target
from fractile._torch.graph.indexing import PUT_ADDING
from fractile._torch.graph.nodes import Node, Op, Role, number, spelling
from fractile._trace.function import trace_function
from fractile._types.codes import Scheme
from fractile._types.dtypes import as_dtype, is_half
from fractile._types.errors import Place
from fractile._types.storage import Format
from fractile._types.tensors import Description, describe

_PLACE = Place(__file__, 1)
_MOST_NAMES = 4


class Operand(NamedTuple):
    tensor: Description
    format: Format = Format.ND
    scheme: Scheme | None = None


@dataclass(frozen=True)
class _Use:
    """Operands are numbered first, and then the instructions."""

    number: int
    is_size: bool = False


class _Instruction(NamedTuple):
    op: Op
    args: tuple[Any, ...]
    dtype: torch.dtype
    spelling: object


@functools.cache
def updating(op: Op, how: str) -> Op:
    """An update that writes into a "copy", or in place after filling a "journal" with what it
    replaces, or that is the "undo" of that. The last two do not read the first operand."""

    def lower(outs: list[Tile], *args: Any) -> None:
        target = outs[0]
        if how == "copy":
            target[...] = args[0]
        values, subscript = args[1], op.lower(target, *args[1:])
        if how == "journal":
            outs[1][...] = target[subscript]
        if op is PUT_ADDING and how != "undo":
            ft.add_at(target, subscript, values)
        else:
            target[subscript] = values

    return Op("undo" if how == "undo" else op.name, Role.WHOLE, lower)


def _mapped(change: Callable[[Any], Any], argument: Any) -> Any:
    if isinstance(argument, tuple):
        return tuple(_mapped(change, own) for own in argument)
    return change(argument)


def _wide(x: Any) -> Any:
    return in_dtype(x, ft.DT_FP32) if isinstance(x, Tile) and is_half(x.dtype) else x


def operands_of(members: Sequence[Node]) -> list[Node]:
    """What these nodes read from memory, with their dynamic sizes as numbers."""
    found: dict[Node, None] = {}

    def note(x: Any) -> None:
        if isinstance(x, Node | sympy.Basic) and x not in members:
            found[x if isinstance(x, Node) else number(x)] = None

    _mapped(note, tuple(member.args for member in members))
    return list(found)


class Recipe(NamedTuple):
    operands: tuple[Operand, ...]
    instructions: tuple[_Instruction, ...]
    # Those that the last instruction writes. None is for a result that nothing reads.
    outs: tuple[Operand | None, ...]

    @classmethod
    def of(
        cls, members: Sequence[Node], operands: Sequence[Operand], outs: Sequence[Operand | None]
    ) -> "Recipe":
        numbers = {node: i for i, node in enumerate([*operands_of(members), *members])}

        def use(x: Any) -> Any:
            if isinstance(x, sympy.Basic):
                return _Use(numbers[number(x)], is_size=True)
            return _Use(numbers[x]) if isinstance(x, Node) else x

        uses = [_mapped(use, node.args) for node in members]
        instructions = (
            _Instruction(node.op, args, node.dtype, spelling(args))
            for node, args in zip(members, uses, strict=True)
        )
        return cls(tuple(operands), tuple(instructions), tuple(outs))

    @classmethod
    def interpret(cls, op: Op, node: Node, values: list[Any], outs: list[Any]) -> None:
        operands, written = ([Operand(describe("x", x)) for x in own] for own in (values, outs))
        recipe = cls.of([Node(op, node.args, node.types)], operands, written)
        interpret(recipe.name, _PLACE, recipe.parameters, [*values, *outs], recipe.follow)

    @property
    def name(self) -> str:
        """Its products and row ops, and as many of its maps as fit."""
        ops = list(dict.fromkeys(own.op for own in self.instructions))
        chosen = sorted(ops, key=lambda op: op.role is Role.MAP)[:_MOST_NAMES]
        return "_".join(dict.fromkeys(op.name for op in ops if op in chosen))

    @property
    def parameters(self) -> list[Parameter]:
        operands = [*self.operands, *filter(None, self.outs)]
        return [Parameter(f"x{i}", own.tensor, own.format) for i, own in enumerate(operands)]

    def follow(self, tiles: list[Tile]) -> None:
        """Half floats are computed in fp32, and rounded only by a cast or when they are stored."""
        values: list[Any] = [
            QuantizedTile(tile, own.scheme) if own.scheme else tile
            for tile, own in zip(tiles, self.operands, strict=False)
        ]
        rest = iter(tiles[len(values) :])
        outs = [own and next(rest) for own in self.outs]

        def fetch(x: Any) -> Any:
            if not isinstance(x, _Use):
                return x
            value = values[x.number]
            return as_size(value, "a size", saturate=True) if x.is_size else value

        for op, uses, dtype, _ in self.instructions:
            args = _mapped(fetch, uses)
            if op.role is Role.WHOLE:
                op.lower(outs, *args)
                return
            value = op.lower(*(map(_wide, args) if op.role in (Role.MAP, Role.ROW) else args))
            wanted = as_dtype(dtype)
            values.append(value if is_half(wanted) else in_dtype(value, wanted))
        out: Any = outs[0]
        out[...] = in_dtype(values[-1], out.dtype)


@functools.lru_cache(1024)
def _text_of(recipe: Recipe, kind: str) -> str:
    reads = Reads(recipe.follow, {})
    with standard_float_mode():
        return trace_function(recipe.name, _PLACE, recipe.parameters, recipe.follow, reads, kind)


def kernel_of(recipe: Recipe, name: str, target: Target) -> PlanKernel:
    program = None
    if target.compiles:
        program = get_tuned_program(_text_of(recipe, target.kind), target, None)
        program = make_runnable(program, target)
    return PlanKernel(name, recipe.parameters, recipe.follow, program)
