"""One ``matmul`` against the fp32 peer: the faster of NumPy and PyTorch."""

from collections.abc import Iterator
from functools import partial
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
    return (rng.integers(-127, 128, shape) / 64).astype(np.float32)


def fp32_peers(a: Array, b: Array, out: Array) -> "dict[str, partial[Any]]":
    torch_a, torch_b, torch_out = map(torch.from_numpy, (a, b, out))
    return {
        "NumPy": partial(np.matmul, a, b, out=out),
        "PyTorch": partial(torch.mm, torch_a, torch_b, out=torch_out),
    }


def _contest(m: int, k: int, n: int, transposed: bool) -> Contest:
    a, b = operand(m, k), operand(n, k).T if transposed else operand(k, n)
    expected = a.astype(np.float64) @ b
    out = np.empty((m, n), np.float32)
    peers = fp32_peers(a, b, out)
    ours = {
        name: partial(kernels.matmul, a.astype(dtype, copy=False), b.astype(dtype, copy=False), out)
        for name, dtype in DTYPES.items()
    }
    for name, call in (peers | ours).items():
        out.fill(np.nan)
        call()
        check(name, out, expected)
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {name: timer(call) for name, call in peers.items()},
        flops=2 * m * k * n,
    )


def cases(threads: int) -> Iterator[Case]:
    for m, k, n in SHAPES:
        for transposed in (False, True):
            yield Case(f"{m}x{k}x{n}{' B^T' * transposed}", partial(_contest, m, k, n, transposed))
