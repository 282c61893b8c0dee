"""One compilation for every M, against a compilation for each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer

ROWS = [1, 2, 3, 7, 16, 37, 128, 1000]
WEIGHTS = [(256, 256), (768, 3072)]


def _contest(m: int, k: int, n: int, transposed: bool) -> Contest:
    a, b = operand(m, k), operand(n, k).T if transposed else operand(k, n)
    out = np.empty((m, n), np.float32)
    kernels.any_rows(a, b, out)
    check("dynamic", out, a.astype(np.float64) @ b)
    return Contest(
        {"dynamic": timer(partial(kernels.any_rows, a, b, out))},
        {"static": timer(partial(kernels.matmul, a, b, out))},
    )


def cases(threads: int) -> Iterator[Case]:
    for k, n in WEIGHTS:
        for transposed in (False, True):
            for m in ROWS:
                name = f"{m}x{k}x{n}{' B^T' * transposed}"
                yield Case(name, partial(_contest, m, k, n, transposed))
