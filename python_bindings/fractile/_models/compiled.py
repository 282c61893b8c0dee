"""What ``ft.compile_model`` gives."""

from collections.abc import Callable
from typing import Any

from fractile._cache.files import PathLike
from fractile._models.library import write_library
from fractile._models.model import Model, Surface, list_kernels
from fractile._models.plan import Plan
from fractile._models.schedule import Home
from fractile._profile.report import show_bytes


def _explain(surface: Surface, plan: Plan, example: list[list[int]]) -> str:
    schedule = plan.schedule
    weights = sum(constant.data.nbytes for constant in plan.constants)
    state = sum(schedule.sizes[own.bytes].a for own in schedule.buffers if own.home is Home.STATE)
    arena, live = plan.session.measure(example) or (0, 0)
    operands = {
        kernel.name: ", ".join(str(own).partition(": ")[2] for own in kernel.parameters)
        for kernel in plan.kernels
    }
    return "\n".join(
        [
            f"{surface.name} on {plan.target}: {len(surface.calls)} calls of "
            f"{len({call.kernel for call in surface.calls})} kernels",
            f"  weights  {show_bytes(weights)}",
            f"  state    {show_bytes(state)}",
            f"  arena    {show_bytes(arena)} for the example, whose largest live set is "
            f"{show_bytes(live)}\n",
            *list_kernels(surface.calls, operands),
        ]
    )


class CompiledModel(Model):
    def __init__(
        self,
        surface: Surface,
        plan: Plan,
        example: list[list[int]],
        rebuild: Callable[[list[Any]], Any],
    ) -> None:
        """``example`` has the shape of each input. A number stands as its one size."""
        explanation = _explain(surface, plan, example)
        super().__init__(surface, plan.target, plan.session, explanation, rebuild)
        self._plan = plan

    def _run(self, inputs: list[Any], as_torch: bool) -> list[Any]:
        return self._plan.run(inputs, as_torch)

    def _time(self, inputs: list[Any]) -> list[float]:
        return self._plan.time(inputs)

    def export(self, path: PathLike) -> None:
        write_library(path, self._surface, self._plan, self._explanation)
