"""The memory of a training step, in a process for each contender. It prints its figures, since they
are no times."""

import ctypes
import gc
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import training
from bench.timing import Case, Contest


def _resident(field: str) -> int:
    """In MiB."""
    (size,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text("utf-8"))
    return int(size) >> 10


def _measure(name: str, backend: str) -> None:
    model, loss_of = training.MODELS[name]()
    step = training.stepper(model, loss_of, None if backend == "eager" else backend)
    step(), step()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    # The gradients of the last step are still there, and count as a step's.
    idle = _resident("VmRSS") - (sum(own.nbytes for own in model.parameters()) >> 20)
    Path("/proc/self/clear_refs").write_text("5", "utf-8")
    step()
    peak = _resident("VmHWM")
    print(f"{name:32}{backend:12}a step takes {peak - idle} MiB, and the process {peak}")


def _contest(name: str, threads: int) -> Contest:
    # With this threshold, what is freed goes back to the system at once.
    settings = {"MALLOC_MMAP_THRESHOLD_": "65536", "OMP_NUM_THREADS": str(threads)}
    settings["FRACTILE_NUM_THREADS"] = str(threads)
    for backend in ("eager", "aot_eager", "fractile"):
        command = [sys.executable, "-m", __name__, name, backend]
        subprocess.run(
            command, cwd=Path(__file__).parents[1], env=os.environ | settings, check=True
        )
    return Contest({}, {})


def cases(threads: int) -> Iterator[Case]:
    return (Case(name, partial(_contest, name, threads)) for name in training.MODELS)


if __name__ == "__main__":
    _measure(*sys.argv[1:])
