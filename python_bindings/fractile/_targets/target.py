"""The interface that each kind of target implements."""

from dataclasses import dataclass
from typing import ClassVar

from fractile import _core
from fractile._profile.report import Report
from fractile._types.errors import CompileError
from fractile._types.storage import Array

# For each operand of a trial: its memory, and the sizes and strides of its logical axes.
Placed = list[tuple[Array, list[int], list[int]]]


@dataclass(frozen=True)
class Target:
    """Where a kernel runs. The defaults suit a target whose code runs on the host's cores."""

    name: str

    # Its names are this word, alone or before a colon.
    kind: ClassVar[str]
    # Whether a kernel becomes a program, which can be tiled, tuned and exported.
    compiles: ClassVar[bool] = True
    # Whether times come from a cycle model, so that they have no noise and need no data.
    is_modelled: ClassVar[bool] = False
    # Whether its code is C source, which the system's compiler builds when it is first run.
    is_source: ClassVar[bool] = False
    # What ``compiled.ir`` can show.
    stages: ClassVar[tuple[str, ...]] = ("tile", "tiled", "layout", "llvm", "asm")
    # The runtime's launcher, through which an exported library calls its kernels.
    launcher: ClassVar[str]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def claims(cls, name: str) -> bool:
        return name.partition(":")[0] == cls.kind

    @classmethod
    def names(cls) -> list[str]:
        """What ``python -m fractile info`` lists."""
        return [cls.kind]

    def objection(self) -> str | None:
        """Why there is no target of this name, if there is none."""
        try:
            _core.describe_target(self.name)
        except CompileError as error:
            return str(error)
        return None

    def machine(self) -> str:
        """What its times depend on. Tuning records store it."""
        raise NotImplementedError

    def record_scope(self) -> tuple[str, str]:
        """Its part of a tuning record's key. Targets share their records if this is equal."""
        return self.name, self.machine()

    def profile(
        self, title: str, program: _core.Program, operands: list[object], compute: bool
    ) -> Report:
        """Runs the program once. Only a modelled target is asked not to ``compute``."""
        return Report(title, program.time(operands))

    def seconds(self, program: _core.Program, operands: Placed, threads: int, runs: int) -> float:
        """The time of one run, for the tuner."""
        return _core.clock_seconds(program, operands, threads, runs)
