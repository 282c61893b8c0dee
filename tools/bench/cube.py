"""What emulating the cube costs on the host, against running on the CPU target."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fractile as ft
from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer


def _contest(size: int) -> Contest:
    a, out = operand(size, size).astype(np.float16), np.empty((size, size), np.float32)
    expected = a.astype(np.float64) @ a.astype(np.float64)
    timers = {}
    for target in ("cpu", "cube:910b", "cube:950"):
        with ft.target(target):
            call = partial(kernels.matmul.compile(a, a, out), a, a, out)
        out.fill(np.nan)
        call()
        check(target, out, expected)
        timers[target] = timer(call)
    cpu = timers.pop("cpu")
    return Contest(timers, {"10 x the CPU": lambda: 10 * cpu()})


def cases(threads: int) -> Iterator[Case]:
    yield Case("1024 cubed, fp16", partial(_contest, 1024))
