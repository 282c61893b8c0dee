"""What tuning gains over the compiler's own choice."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fractile as ft
from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer

_SHAPES = [(256, 256, 256), (64, 4096, 64), (16, 2048, 2048), (1024, 1024, 1024)]
_BUDGET_SECONDS = 5


@ft.jit
def _matmul(a: Any, b: Any, out: Any) -> None:
    """Not ``kernels.matmul``, which the other suites must find untuned."""
    kernels.matmul(a, b, out)


@ft.jit
def _convolution(x: Any, w: Any, out: Any) -> None:
    out[...] = ft.ops.conv2d(x, w, padding=1, out_dtype=ft.DT_FP32)


def _contest(target: str, kernel: ft.Kernel, *shapes: tuple[int, ...]) -> Contest:
    inputs = [operand(*shape).astype(np.float16) for shape in shapes[:-1]]
    args: list[Any] = [*inputs, np.empty(shapes[-1], np.float32)]
    expected = np.empty(shapes[-1], np.float32)
    with ft.target("interpret"):
        kernel(*inputs, expected)
    with ft.target(target):
        best = kernel.tune(*args, budget_s=_BUDGET_SECONDS).best
        tuned, default = (kernel.with_tiling(t).compile(*args) for t in (best, ft.Tiling()))
    tuned(*args)
    check("the tuned kernel", args[-1], expected)
    if target == "cpu":
        ours, peer = (timer(partial(each, *args)) for each in (tuned, default))
        return Contest({target: ours}, {"the default": peer})
    new, old = (each.profile(*args, compute=False).seconds for each in (tuned, default))
    return Contest({target: lambda: new}, {"the default": lambda: old})


def cases(threads: int) -> Iterator[Case]:
    for target in ["cpu", "cube"] if threads == 1 else ["cpu"]:
        for m, k, n in _SHAPES:
            yield Case(f"{m}x{k}x{n}", partial(_contest, target, _matmul, (m, k), (k, n), (m, n)))
        image = (1, 64, 56, 56)
        yield Case(
            "3x3 of 64x56x56", partial(_contest, target, _convolution, image, (64, 64, 3, 3), image)
        )


def _regret_contest(m: int, k: int, n: int, dtype: str, transposed: bool) -> Contest:
    a, b = operand(m, k).astype(dtype), operand(*((n, k) if transposed else (k, n))).astype(dtype)
    args = a, b.T if transposed else b, np.empty((m, n), np.float32)
    best = _matmul.tune(*args, budget_s=_BUDGET_SECONDS / 2).best
    tuned, default = (_matmul.with_tiling(t).compile(*args) for t in (best, ft.Tiling()))
    default(*args)
    check("the default", args[2], a.astype(np.float64) @ args[1])
    return Contest(
        {"default": timer(partial(default, *args))}, {"tuned": timer(partial(tuned, *args))}
    )


def regret_cases(threads: int) -> Iterator[Case]:
    """What the planner loses against a search, on random shapes."""
    rng = np.random.default_rng(1)
    for number in range(24):
        m, k, n = (int(2**size) for size in rng.uniform([0, 4, 4], [10, 11.5, 11.5]))
        dtype, transposed = "float16" if number % 3 == 0 else "float32", number % 4 == 3
        name = f"{m}x{k}x{n} {dtype}{' B^T' * transposed}"
        yield Case(name, partial(_regret_contest, m, k, n, dtype, transposed))
