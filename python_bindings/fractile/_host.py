"""Names the machine that timings come from."""

import functools
import platform

from fractile import _core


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
