"""The target "c", built with ``-O2 -march=native``, against the target "cpu"."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fractile as ft
from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer


def _contest(kernel: ft.Kernel, shapes: list[tuple[int, ...]]) -> Contest:
    (m, k), n = shapes[0], shapes[-1][-1]
    inputs = [operand(*shape) for shape in shapes]
    out, expected = np.empty((2, m, n), np.float32)
    with ft.target("interpret"):
        kernel(*inputs, expected)
    timers = {}
    for target in ("c", "cpu"):
        with ft.target(target):
            call = partial(kernel.compile(*inputs, out), *inputs, out)
        out.fill(np.nan)
        call()
        check(target, out, expected)
        timers[target] = timer(call)
    return Contest({"c": timers.pop("c")}, timers, 2 * m * k * n)


def cases(threads: int) -> Iterator[Case]:
    yield Case("512 cubed", partial(_contest, kernels.matmul, [(512, 512)] * 2))
    layer: list[tuple[int, ...]] = [(128, 768), (3072, 768), (3072,), (128, 3072)]
    yield Case("fused 128x768x3072", partial(_contest, kernels.fused_linear, layer))
