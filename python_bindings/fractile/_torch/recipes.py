"""A region of a graph without its tensors, and the kernel that runs it.

Equal recipes share one kernel, so a model's layers are traced and compiled once.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import fractile as ft
from fractile._annotations import Variation
from fractile._dispatch import Argument
from fractile._dtypes import DataType
from fractile._language.backend import backend
from fractile._language.tile import Tile
from fractile._operands import Choice
from fractile._storage import Storage
from fractile._torch.lowerings import LOWERINGS, Role, wide


@dataclass(frozen=True)
class Use:
    """Operands are numbered first, and then the steps."""

    number: int


class Step(NamedTuple):
    op: Any
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    # Tells 0.0 from -0.0, which compare equal.
    spelling: str


class Output(NamedTuple):
    value: Use
    dtype: DataType
    # The axes from outermost to innermost. The views that follow depend on it.
    order: tuple[int, ...]


class Recipe(NamedTuple):
    name: str
    operands: tuple[Variation, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]

    def follow(self, operands: tuple[Any, ...]) -> tuple[Tile, ...]:
        values = list(operands)
        for op, args, kwargs, _ in self.steps:
            role, lower, _ = LOWERINGS[op]

            def fetch(argument: Any, role: Role = role) -> Any:
                if not isinstance(argument, Use):
                    return argument
                value = values[argument.number]
                return value if role is Role.PRODUCT else wide(value)

            values.append(lower(*map(fetch, args), **{name: fetch(x) for name, x in kwargs}))
        results = []
        for use, dtype, order in self.outputs:
            value = values[use.number]
            results.append(backend().empty(value.shape, dtype, Storage(order, (1,) * len(order))))
            results[-1][...] = value
        return tuple(results)


class _Region(ft.Kernel):
    def __init__(self, recipe: Recipe) -> None:
        def region(*operands: Annotated[Any, ft.Tensor | ft.Scalar(ft.DT_FP32)]) -> Any:
            return recipe.follow(operands)

        region.__name__ = region.__qualname__ = recipe.name
        super().__init__(region, None, {})
        self._variations = recipe.operands

    def _choices(self, arguments: list[Argument]) -> Mapping[str, Choice]:
        return dict(zip((argument.name for argument in arguments), self._variations, strict=True))


@functools.lru_cache(1024)
def kernel_of(recipe: Recipe) -> ft.Kernel:
    return _Region(recipe)
