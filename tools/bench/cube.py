"""What emulating the cube costs on the host, against running on the CPU target."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fractile as ft
from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer


@ft.jit
def _attention(q: Any, k: Any, v: Any, out: Any) -> None:
    out[...] = ft.ops.attention(q, k, v)


def _contest(kernel: ft.Kernel, count: int, shape: tuple[int, ...], tolerance: float) -> Contest:
    inputs = [operand(*shape).astype(np.float16)] * count
    out, expected = np.empty((2, *shape), np.float32)
    with ft.target("interpret"):
        kernel(*inputs, expected)
    timers = {}
    for target in ("cpu", "cube:910b", "cube:950"):
        with ft.target(target):
            call = partial(kernel.compile(*inputs, out), *inputs, out)
        out.fill(np.nan)
        call()
        check(target, out, expected, tolerance)
        timers[target] = timer(call)
    cpu = timers.pop("cpu")
    return Contest(timers, {"10 x the CPU": lambda: 10 * cpu()})


def cases(threads: int) -> Iterator[Case]:
    yield Case("1024 cubed, fp16", partial(_contest, kernels.matmul, 2, (1024, 1024), 1e-5))
    # Its result is rounded to fp16.
    yield Case("attention 8x1024x64", partial(_contest, _attention, 3, (8, 1024, 64), 2e-3))
