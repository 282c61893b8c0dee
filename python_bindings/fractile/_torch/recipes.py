"""A region of a graph without its tensors, and the kernel that runs it.

Equal recipes share one kernel, so a model's layers are traced and compiled once.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import fractile as ft
from fractile._jit.dispatch import Argument
from fractile._jit.operands import Choice
from fractile._language.backend import backend
from fractile._language.elementwise import in_dtype
from fractile._language.tile import Tile
from fractile._torch.lowerings import LOWERINGS
from fractile._torch.operands import converted
from fractile._types.annotations import Variation
from fractile._types.dtypes import DataType
from fractile._types.storage import Storage


@dataclass(frozen=True)
class Use:
    """Operands are numbered first, and then the steps."""

    number: int


class Step(NamedTuple):
    op: Any
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    dtype: DataType
    # Tells 0.0 from -0.0, which compare equal.
    spelling: str


class Output(NamedTuple):
    value: Use
    # The axes from outermost to innermost. The views that follow depend on it.
    order: tuple[int, ...]


class Recipe(NamedTuple):
    name: str
    operands: tuple[Variation, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]

    def follow(self, operands: tuple[Any, ...]) -> tuple[Tile, ...]:
        # Beside each value is the dtype that PyTorch gives it. A number has none.
        values = [(x, None if x._is_number else x.dtype) for x in operands]
        leaving = {output.value for output in self.outputs}

        def fetch(argument: Any) -> tuple[Any, DataType | None]:
            return values[argument.number] if isinstance(argument, Use) else (argument, None)

        for op, args, kwargs, dtype, _ in self.steps:
            value = LOWERINGS[op].function(
                *(converted(op, at, *fetch(x), dtype) for at, x in enumerate(args)),
                **{name: converted(op, name, *fetch(x), dtype) for name, x in kwargs},
            )
            # Its users in the kernel must see what those outside do.
            is_stored = Use(len(values)) in leaving
            values.append((in_dtype(value, dtype) if is_stored else value, dtype))
        results = []
        for use, order in self.outputs:
            value = values[use.number][0]
            storage = Storage(order, (1,) * len(order))
            results.append(backend().empty(value.shape, value.dtype, storage))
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
