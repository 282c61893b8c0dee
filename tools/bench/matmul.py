"""One ``matmul`` against the fp32 peer: the faster of NumPy and PyTorch."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

from bench import kernels
from bench.timing import Case, Contest, check, timer

Array = np.ndarray[Any, Any]

SHAPES = [
    (64, 64, 64),
    (69, 99, 129),
    (256, 256, 256),
    (1024, 128, 235),
    (128, 768, 3072),
    (1024, 1024, 1024),
    (2048, 2048, 2048),
]
DTYPES: dict[str, Any] = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def operand(*shape: int) -> Array:
    """Random fp32 values that both half types hold exactly, so one reference serves all."""
    rng = np.random.default_rng(shape)
    return rng.integers(-127, 128, shape, np.int8).astype(np.float32) / 64


def fp32_peers(a: Array, b: Array, out: Array) -> "dict[str, partial[Any]]":
    torch_a, torch_b, torch_out = map(torch.from_numpy, (a, b, out))
    multiply = torch.bmm if a.ndim == 3 else torch.mm
    return {
        "NumPy": partial(np.matmul, a, b, out=out),
        "PyTorch": partial(multiply, torch_a, torch_b, out=torch_out),
    }


def _contest(sizes: Sequence[int], transposed: bool, dtypes: Iterable[str]) -> Contest:
    *batch, m, k, n = sizes
    a, b = operand(*batch, m, k), operand(*batch, n, k).mT if transposed else operand(*batch, k, n)
    expected = a.astype(np.float64) @ b
    out = np.empty(expected.shape, np.float32)
    peers = fp32_peers(a, b, out)
    ours = {
        name: partial(kernels.matmul, *(x.astype(DTYPES[name], copy=False) for x in (a, b)), out)
        for name in dtypes
    }
    for name, call in (peers | ours).items():
        out.fill(np.nan)
        call()
        check(name, out, expected)
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {name: timer(call) for name, call in peers.items()},
        flops=2 * k * out.size,
    )


def _cases(
    shapes: Iterable[Sequence[int]], layouts: Sequence[bool], dtypes: Iterable[str]
) -> Iterator[Case]:
    for sizes in shapes:
        for transposed in layouts:
            name = "x".join(map(str, sizes)) + " B^T" * transposed
            yield Case(name, partial(_contest, sizes, transposed, dtypes))


def cases(threads: int) -> Iterator[Case]:
    return _cases(SHAPES, (False, True), DTYPES)


def _float64_contest(m: int, k: int, n: int, transposed: bool) -> Contest:
    a, b = operand(m, k), operand(n, k).T if transposed else operand(k, n)
    a, b, out = a.astype(np.float64), b.astype(np.float64), np.empty((m, n))
    ours = partial(kernels.own_dtype_matmul, a, b, out)
    ours()
    check("float64", out, a @ b, 1e-13)
    return Contest({"float64": timer(ours)}, {"NumPy": timer(partial(np.matmul, a, b, out=out))})


def float64_cases(threads: int) -> Iterator[Case]:
    for m, k, n in SHAPES:
        for transposed in (False, True):
            yield Case(
                f"{m}x{k}x{n}{' B^T' * transposed}", partial(_float64_contest, m, k, n, transposed)
            )


def deepbench_cases(threads: int) -> Iterator[Case]:
    listed = json.loads(
        Path(__file__).with_name("shapes").joinpath("deepbench-gemm.json").read_text()
    )
    return _cases([(s["m"], s["k"], s["n"]) for s in listed["shapes"]], (False, True), DTYPES)


def small_cases(threads: int) -> Iterator[Case]:
    return _cases(np.random.default_rng(0).integers(8, 201, (40, 3)).tolist(), [False], ["fp32"])


def layer_cases(threads: int) -> Iterator[Case]:
    """A few rows times a layer's weights, whose round widths crowd the sets of a cache."""
    widths = [(384, 1536), (768, 3072), (3072, 768), (2048, 2048)]
    return _cases([(m, *own) for own in widths for m in (8, 24, 64)], (False, True), ["fp32"])


def batch_cases(threads: int) -> Iterator[Case]:
    return _cases([(192, 128, 64, 128), (4096, 16, 16, 16)], [False], ["fp32"])


def _scaling_contest(sizes: list[int], axis: int) -> Contest:
    timers = []
    for factor in (10, 1):
        m, k, n = (size * factor if i == axis else size for i, size in enumerate(sizes))
        a, b, out = operand(m, k), operand(k, n), np.empty((m, n), np.float32)
        kernels.matmul(a, b, out)
        check("the last rows", out[-4:], a[-4:] @ b, 1e-4)
        timers.append(timer(partial(kernels.matmul, a, b, out)))
    return Contest({"ten times": timers[0]}, {"10 x ours": lambda: 10 * timers[1]()})


def scaling_cases(threads: int) -> Iterator[Case]:
    """Whether ten times the arithmetic takes ten times as long."""
    for sizes, axes in [([1500, 2048, 1024], "MKN"), ([4, 2816, 8448], "KN")]:
        for axis in axes:
            name = f"{'x'.join(map(str, sizes))}, 10 {axis}"
            yield Case(name, partial(_scaling_contest, sizes, "MKN".index(axis)))
