"""Generated kernels that do little but move bytes, beside NumPy and beside a copy.

Each is one line of NumPy, run as it stands under ``ft.jit``. The copy moves as many bytes as the
kernel reads and writes. A kernel's results are row-major, so NumPy is asked for the same.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fractile as ft
from bench import kernels
from bench.timing import Case, Contest, check, timer

_COUNT = 300
_SHAPES = [
    (1024, 1024),
    (32768, 32),
    (250000, 4),
    (16, 65536),
    (1001, 999),
    (64, 128, 128),
    (8, 3, 200, 200),
    (16, 28, 28, 80),
]
_DTYPES = [np.float32] * 4 + [np.float16, np.float64, np.int32, np.uint8]
# {v} is a view of x, {a} one of its axes, {r} a vector along that axis, and {p} an order of it.
_VIEWS = ["x"] * 4 + ["x.mT", "x[..., ::2]", "x[..., ::-1]", "x[1:]", "x[..., 1:]", "x[::2]"]
_FORMS = [
    "{v} + {v}", "{v} * {r}", "np.maximum({v}, {r})", "np.where({v} > 3, {v}, {r})",
    "{v}.astype(np.float32)", "{v}.copy()", "np.abs({v}) + 1", "np.clip({v}, 2, 5)",
    "{v}.sum({a})", "{v}.max({a})", "{v}.argmax({a})", "({v} * {r}).sum({a})", "{v}.var({a})",
    "({v} > 6).any({a})", "{v} - {v}.min({a}, keepdims=True)", "{v}.sum()", "{v}.cumsum({a})",
    "np.take({v}, {p}, {a})", "np.flip({v}, {a}) + 1", "np.roll({v}, 3, {a})",
    "np.repeat({v}, 2, {a})", "np.concatenate([{v}, {v}], {a})", "np.stack([{v}, {v}], {a} + 1)",
    "np.pad({v}, 1)", "np.tril({v})", "np.swapaxes({v}, 0, {a}).copy()",
]  # fmt: skip


def _contest(line: str, operands: Callable[[], list[Any]], is_beside_copy: bool) -> Contest:
    plain = eval(f"lambda x, r, p: {line}", {"np": np})
    given, kernel = operands(), ft.jit(plain)
    result = kernel(*given)
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in given]
    check(line, result.astype(np.float64), plain(*wide).astype(np.float64), 1e-3)
    source = np.ones((given[0].nbytes + result.nbytes) // 8, np.float32)
    copy = partial(kernels.copy, source, source.copy())
    peers = (
        {"a copy": copy}
        if is_beside_copy
        else {"NumPy": lambda: np.ascontiguousarray(plain(*given))}
    )
    return Contest(
        {"ours": timer(partial(kernel, *given))},
        {name: timer(call) for name, call in peers.items()},
    )


def _case(seed: int, is_beside_copy: bool) -> Case:
    rng = random.Random(seed)
    shape, dtype = rng.choice(_SHAPES), rng.choice(_DTYPES)
    view, form = rng.choice(_VIEWS), rng.choice(_FORMS)
    if dtype is np.float16 and "sum" in form:
        dtype = np.float32  # The sums would overflow.
    axis = rng.randrange(len(shape))

    def operands() -> list[Any]:
        values = np.random.default_rng(seed)
        x = values.integers(8, size=shape).astype(dtype)
        seen = eval(view, {"x": x}).shape
        along = values.integers(1, 8, (seen[axis], *[1] * (len(seen) - 1 - axis))).astype(dtype)
        return [x, along, values.permutation(seen[axis])]

    line = form.format(v=view, a=axis, r="r", p="p")
    name = f"{line} {'x'.join(map(str, shape))} {np.dtype(dtype)} "
    return Case(name.ljust(84), partial(_contest, line, operands, is_beside_copy))


def cases(threads: int, is_beside_copy: bool = False) -> Iterator[Case]:
    return (_case(seed, is_beside_copy) for seed in range(_COUNT))


copy_cases = partial(cases, is_beside_copy=True)
