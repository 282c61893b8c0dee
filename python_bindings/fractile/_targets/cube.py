"""The cube targets: emulated chips, each a row of data in the runtime."""

from fractile import _core
from fractile._profile.model import Model
from fractile._profile.report import CubeReport, Report
from fractile._targets.target import Placed, Target


class Cube(Target):
    kind = "cube"
    is_modelled = True
    launcher = "kFractileOnCube"

    @classmethod
    def names(cls) -> list[str]:
        return _core.chips()

    def machine(self) -> str:
        return f"{self.kind}:{_core.describe_target(self.name)}"

    def record_scope(self) -> tuple[str, str]:
        """Without the name, so that "cube" shares the records of the chip that it stands for."""
        return "", self.machine()

    def profile(
        self, title: str, program: _core.Program, operands: list[object], compute: bool
    ) -> Report:
        return CubeReport(title, Model.from_core(program.model(operands, compute)))

    def seconds(self, program: _core.Program, operands: Placed, threads: int, runs: int) -> float:
        return _core.model_seconds(program, operands)
