"""``ft.loop`` and ``ft.when``."""

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from fractile._language.backend import LoopOptions, backend
from fractile._language.index import bounds, require
from fractile._language.promotion import as_condition
from fractile._language.sizes import as_size, is_one
from fractile._language.tile import Tile, show
from fractile._types.errors import CompileError, OperandError


def loop(
    start: object,
    stop: object = None,
    step: object = 1,
    name: str | None = None,
    idx_name: str | None = None,
    stages: int | None = None,
) -> Iterable[Any]:
    """A compiled loop with the meaning of ``range``. The names label it in the IR.

    ``stages`` is how many iterations are in flight between the cube and vector cores.
    """
    active = backend("ft.loop")
    if stop is None:
        start, stop = 0, start
    first, last = (as_size(bound, "a loop's bound") for bound in (start, stop))
    pace = as_size(step, "a loop's step")
    if bounds(pace) == (0, 0):
        raise OperandError._at("a loop's step cannot be 0")
    if bounds(pace)[0] <= 0 <= bounds(pace)[1]:
        require(pace != 0, "a loop's step is zero", 0)
    if stages is not None:
        if isinstance(stages, bool) or not isinstance(stages, numbers.Integral) or int(stages) < 1:
            raise OperandError._at(f"stages is a positive compile-time integer, not {stages!r}")
        stages = min(int(stages), 2**31)
    return active.loop(first, last, pace, LoopOptions(name, idx_name, stages))


@dataclass
class _When:
    condition: object

    def __call__(self, function: Callable[[], object]) -> None:
        def body() -> None:
            try:
                returned = function()
            except UnboundLocalError as error:
                error.add_note("Under ft.when, write to an outer tile with `acc[...] += x`.")
                raise
            if returned is not None:
                raise CompileError._at(
                    "a function under ft.when cannot return a value",
                    "Write it into a tile made before, as in `acc[...] = value`.",
                )

        if not isinstance(self.condition, int | float):
            backend().when(self.condition, body)
        elif self.condition:
            body()

    def _refuse(self, *args: object) -> NoReturn:
        raise CompileError._at(
            "ft.when is a decorator, and does not go in `if` or `with`",
            "Write `@ft.when(condition)` above `def _():`.",
        )

    __bool__ = __enter__ = __exit__ = _refuse


def when(condition: object) -> Callable[[Callable[[], object]], None]:
    """Runs the function below it, there and then, if the condition holds at run time."""
    backend("ft.when")
    test = as_condition(condition, "the condition of ft.when")
    if isinstance(test, Tile) and test.ndim > 0:
        if not all(map(is_one, test.shape)):
            raise OperandError._at(
                f"ft.when takes one truth value, not a tile of shape {show(test.shape)}",
                "Reduce it with ft.amax or ft.amin, or choose by element with ft.where.",
            )
        test = test[(0,) * test.ndim]
    return _When(test)
