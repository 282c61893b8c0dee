"""The CPU targets: the host, and any CPU by LLVM's name for it."""

import functools
import platform

from fractile import _core
from fractile._targets.target import Target


@functools.cache
def cpu_model() -> str:
    """The maker's name for the CPU, and LLVM's."""
    name = platform.machine()
    try:
        with open("/proc/cpuinfo", encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if line.startswith("model name"):
                    name = line.partition(":")[2].strip()
                    break
    except OSError:
        pass
    return f"{name} ({_core.host_cpu()})"


class Cpu(Target):
    kind = "cpu"
    launcher = "kFractileOnCpu"

    @classmethod
    def names(cls) -> list[str]:
        return [cls.kind, f"{cls.kind}:<LLVM CPU name>"]

    def machine(self) -> str:
        return cpu_model()
