"""A model whose kernels and constants are in this process."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from fractile import _core
from fractile._interpret.call import interpret
from fractile._language.calls import Parameter
from fractile._language.tile import Tile
from fractile._models.schedule import Home, Schedule, encode
from fractile._targets.target import Target
from fractile._types.blocked import Blocked
from fractile._types.errors import user_place
from fractile._types.tensors import from_bits


class PlanKernel(NamedTuple):
    """It writes its results into its last arguments."""

    name: str
    parameters: list[Parameter]
    body: Callable[[list[Tile]], None]
    # None for the interpreter.
    program: _core.Program | None

    def interpret(self, values: list[Any]) -> None:
        interpret(self.name, user_place(), self.parameters, values, self.body)


class Constant(NamedTuple):
    name: str
    # A dense tensor, or a blocked one.
    value: Any

    @property
    def data(self) -> Any:
        return self.value.data if isinstance(self.value, Blocked) else self.value


class Plan:
    def __init__(
        self,
        target: Target,
        schedule: Schedule,
        kernels: list[PlanKernel],
        constants: list[Constant],
    ) -> None:
        self.target, self.schedule = target, schedule
        self.kernels, self.constants = kernels, constants
        self.session = _core.OwnSession(
            encode(schedule),
            tuple(kernel.program for kernel in kernels if kernel.program),
            tuple(constant.data for constant in constants),
        )
        # Takes the inputs, and whether to give torch tensors.
        self.run: Callable[[Any, bool], list[Any]] = (
            self.session.call
            if target.compiles
            else functools.partial(_interpret, self.session, schedule, kernels, constants)
        )

    def time(self, inputs: list[Any]) -> list[float]:
        """The seconds of each step."""
        steps = [step for step in self.schedule.steps if step.undoes < 0]
        if self.target.compiles and not self.target.is_modelled:
            return self.session.time(inputs, len(steps))
        times = []

        def step(number: int, bits: list[Any]) -> None:
            kernel = self.kernels[self.schedule.steps[number].kernel]
            values = _operands(self.schedule, self.constants, number, bits)
            times.append(self._seconds(kernel, values))

        self.session.call_through(inputs, False, step)
        return times

    def _seconds(self, kernel: PlanKernel, values: list[Any]) -> float:
        if kernel.program is None:
            start = time.perf_counter()
            kernel.interpret(values)
            return time.perf_counter() - start
        arrays = [
            x if isinstance(x, Blocked) else from_bits(x, own.tensor.dtype, as_torch=False)
            for x, own in zip(values, kernel.parameters, strict=True)
        ]
        return self.target.profile(kernel.name, kernel.program, arrays, True).seconds


def _operands(
    schedule: Schedule, constants: list[Constant], step: int, bits: list[Any]
) -> list[Any]:
    """The bits of each argument of a step, but for those that are in blocks."""
    values = []
    for view, own in zip(schedule.steps[step].arguments, bits, strict=True):
        home, number, _ = schedule.buffers[view.buffer]
        value = constants[number].value if home is Home.CONSTANT else None
        values.append(value if isinstance(value, Blocked) else own)
    return values


def _interpret(
    session: _core.OwnSession,
    schedule: Schedule,
    kernels: list[PlanKernel],
    constants: list[Constant],
    inputs: list[Any],
    as_torch: bool,
) -> list[Any]:
    def step(number: int, bits: list[Any]) -> None:
        kernel = kernels[schedule.steps[number].kernel]
        kernel.interpret(_operands(schedule, constants, number, bits))

    return session.call_through(inputs, as_torch, step)
