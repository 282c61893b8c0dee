"""The target that compiles nothing, and runs each line of a kernel in NumPy."""

from fractile._targets.target import Target


class Interpreter(Target):
    kind = "interpret"
    compiles = False

    @classmethod
    def claims(cls, name: str) -> bool:
        return name == cls.kind

    def objection(self) -> None:
        return None
