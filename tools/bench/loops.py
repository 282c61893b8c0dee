"""Kernels that loop over views, against our own single ``matmul``."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, Timer, check, timer

_SIZE = 1024
_BATCH = 3


def _contest() -> Contest:
    a, b = (operand(_BATCH, _SIZE, _SIZE).astype(np.float16)[::step].copy() for step in (1, -1))
    out = np.empty(a.shape, np.float32)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    first = (a[0], b[0], out[0])

    def checked(name: str, call: Callable[[], object], products: int = 1) -> Timer:
        out.fill(np.nan)
        call()
        check(name, out[:products], expected[:products])
        burst = timer(call)
        return lambda: burst() / products

    even, ragged = kernels.Config([128, 256]), kernels.Config([100, 150])
    variants = {
        "two loops": (partial(kernels.by_views, *first, even), 1),
        "swapped": (partial(kernels.by_views_swapped, *first, even), 1),
        "ragged": (partial(kernels.by_views, *first, ragged), 1),
        "in a batch": (partial(kernels.by_views_batched, a, b, out, even), _BATCH),
    }
    return Contest(
        {name: checked(name, *variant) for name, variant in variants.items()},
        {"one matmul": checked("one matmul", partial(kernels.matmul, *first))},
        flops=2 * _SIZE**3,
    )


def cases(threads: int) -> Iterator[Case]:
    yield Case(f"{_SIZE} cubed, fp16", _contest)
