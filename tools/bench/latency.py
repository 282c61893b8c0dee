"""What a kernel costs besides its arithmetic: calling it, compiling it, and sharing cores."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import fractile as ft
from bench import kernels
from bench.matmul import operand
from bench.timing import Case, Contest, check, timer

_COLD_COMPILE = """
import time, numpy as np, fractile as ft
from bench import kernels
m, k, n, view, transposed = {}
a, b = np.ones((m, k), np.float16), np.ones((k, n), np.float16)
if transposed:
    a, b = a.T.copy(), b.T.copy()
out = np.empty((m, n), np.float32)
cfg = kernels.Config(view, a_trans=transposed, b_trans=transposed)
start = time.perf_counter()
compiled = kernels.by_views.compile(a, b, out, cfg)
print(time.perf_counter() - start)
compiled(a, b, out)
assert (out == k).all()
"""

_COLD_LAYER = """
import time, numpy as np, fractile as ft
from bench import kernels
shapes = [(128, 768), (3072, 768), (3072,), (128, 3072), (128, 3072)]
operands = [np.zeros(shape, np.float32) for shape in shapes]
start = time.perf_counter()
kernels.fused_linear.compile(*operands)
print(time.perf_counter() - start)
"""

_COLD_ROWS = """
import time, fractile as ft
from bench import kernels
a, b, out = (ft.Tensor(shape, ft.DT_FP32) for shape in ([128, 768], [768, 3072], [128, 3072]))
start = time.perf_counter()
kernels.{}.compile(a, b, out)
print(time.perf_counter() - start)
"""

_COLD_ELEMENTWISE = """
import time, numpy as np, fractile as ft
x = np.ones((4, {}), np.float32)
start = time.perf_counter()
ft.jit(lambda x: ft.gelu(x + 1)).compile(x)
print(time.perf_counter() - start)
"""

_COLD_STATEMENTS = """
import time, numpy as np, fractile as ft
@ft.jit(target={!r})
def kernel(x, y):
    for i in range({}):
        x[i % 7] = x[i % 5] * y[i] + i
start = time.perf_counter()
kernel.compile(np.ones((8, 64), np.float32), np.ones((2000, 64), np.float32))
print(time.perf_counter() - start)
"""

_FIRST_CALL = """
import time, numpy as np, fractile as ft
from bench import kernels
a, out = np.ones((100, 100), np.float16), np.empty((100, 100), np.float32)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""

_YARDSTICK = """
import statistics, timeit, numpy as np
a = np.ones((512, 512), np.float32)
out = np.empty_like(a)
print(statistics.median(timeit.repeat(lambda: np.matmul(a, a, out=out), number=1, repeat=25)))
"""


def _in_new_process(program: str, **variables: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)} | variables
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment))


def _without_cache(program: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return _in_new_process(program, OPENBLAS_NUM_THREADS="1", FRACTILE_CACHE_DIR=folder)


def _first_call_contest(call: str) -> Contest:
    program = _FIRST_CALL.format(call)
    warm = partial(_in_new_process, program, OPENBLAS_NUM_THREADS="1")
    warm()
    return Contest({"from disk": warm}, {"cold / 5": lambda: _without_cache(program) / 5})


def _compile_contest(program: str, allowance: int = 25) -> Contest:
    avx2 = {"OPENBLAS_CORETYPE": "Haswell"} if "avx2" in Path("/proc/cpuinfo").read_text() else {}
    yardstick = partial(_in_new_process, _YARDSTICK, OPENBLAS_NUM_THREADS="1", **avx2)
    peer = {f"{allowance} x 512^3": lambda: allowance * yardstick()}
    return Contest({"cold": partial(_without_cache, program)}, peer)


def _growth_contest(large: str, small: str, allowance: float) -> Contest:
    peer = {f"{allowance} x the small one": lambda: allowance * _without_cache(small)}
    return Contest({"cold": partial(_without_cache, large)}, peer)


def compile_cases(threads: int) -> Iterator[Case]:
    """The first compilation of a new process, tracing included."""
    if threads > 1:
        return
    for m, k, n, transposed in [
        (69, 99, 129, True),
        (1024, 1024, 1024, False),
        (1001, 999, 1003, False),
        (1001, 999, 1003, True),
    ]:
        name = f"{m}x{k}x{n}{' A^T B^T' * transposed}"
        yield Case(
            name, partial(_compile_contest, _COLD_COMPILE.format((m, k, n, [128, 256], transposed)))
        )
    for view in (16, 128, 4096):
        yield Case(
            f"views of {view}",
            partial(_compile_contest, _COLD_COMPILE.format((4096, 64, 4096, [view] * 2, False))),
        )
    wide, narrow = (_COLD_ELEMENTWISE.format(width) for width in (65536, 128))
    yield Case("elementwise 4x65536", partial(_growth_contest, wide, narrow, 1))
    dynamic, static = map(_COLD_ROWS.format, ("any_rows", "matmul"))
    yield Case("a dynamic M", partial(_growth_contest, dynamic, static, 2.5))
    for target in ("cpu", "cube"):
        long, short = (_COLD_STATEMENTS.format(target, count) for count in (2000, 250))
        yield Case(f"2000 statements, {target}", partial(_growth_contest, long, short, 8))
    yield Case("fused linear layer", partial(_compile_contest, _COLD_LAYER, 16))
    for name, call in {
        "first call, matmul": "kernels.matmul(a, a, out)",
        "first call, two loops": "kernels.by_views(a, a, out, kernels.Config([32, 64]))",
        "first call, fused": "kernels.fused_linear(a, a, a[0], a, out)",
        "first call, ops.matmul": "ft.ops.matmul(a, a, bias=a[0], act='gelu')",
    }.items():
        yield Case(name, partial(_first_call_contest, call))


def _call_contest() -> Contest:
    a, out = operand(4, 4), np.empty((4, 4), np.float32)
    torch_a, torch_out = torch.from_numpy(a), torch.from_numpy(out)
    ours = {
        "arrays": partial(kernels.matmul, a, a, out),
        "dataclass": partial(kernels.by_views, a, a, out, kernels.Config()),
        "torch": partial(kernels.matmul, torch_a, torch_a, torch_out),
    }
    for name, call in ours.items():
        out.fill(np.nan)
        call()
        check(name, out, a @ a)
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {"NumPy": timer(partial(np.matmul, a, a, out=out))},
    )


def _op_call_contest() -> Contest:
    a = operand(4, 4)
    ours = {
        "plain": partial(ft.ops.matmul, a, a),
        "every term": partial(ft.ops.matmul, a, a, bias=a[0], c=a, alpha=0.5, beta=2, act="relu"),
    }
    check("plain", ours["plain"](), a @ a)
    check("every term", ours["every term"](), np.maximum(0.5 * a @ a + a[0] + 2 * a, 0))
    return Contest(
        {name: timer(call) for name, call in ours.items()},
        {"NumPy": timer(partial(np.matmul, a, a))},
    )


def call_cases(threads: int) -> Iterator[Case]:
    if threads == 1:
        yield Case("4x4x4", _call_contest)
        yield Case("ops.matmul 4x4x4", _op_call_contest)


def _sharing_contest() -> Contest:
    a, out = operand(256, 256), np.empty((256, 256), np.float32)
    torch_a, torch_out = torch.from_numpy(a), torch.empty(256, 256)
    ours = partial(kernels.matmul, a, a, out)
    theirs = partial(torch.mm, torch_a, torch_a, out=torch_out)
    ours()
    check("matmul", out, theirs().numpy())
    time_ours, time_theirs = timer(ours), timer(theirs)
    return Contest(
        {"alternating": timer(lambda: (ours(), theirs()))},
        {"the two apart": lambda: time_ours() + time_theirs()},
    )


def sharing_cases(threads: int) -> Iterator[Case]:
    if threads > 1:
        yield Case("256 cubed and torch.mm", _sharing_contest)
