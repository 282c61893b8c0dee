"""Operands, kernels and checks that the tests share."""

import contextlib
import ctypes
import inspect
import mmap
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import fractile as ft

BF16 = ml_dtypes.bfloat16
FLOATS = [np.float32, np.float16, BF16]
ROOT = Path(__file__).resolve().parents[2]


def ints(*shape, dtype=np.float32, seed=0):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def reals(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def largest_temporary(compiled):
    """In elements. One of a run-time size counts as endless."""
    shapes = re.findall(r"tile.alloc(?!.*result).* : <((?:[\d?]+x)*)", compiled.ir("layout"))
    sizes = [[np.inf if n == "?" else int(n) for n in shape.split("x")[:-1]] for shape in shapes]
    return max(map(np.prod, sizes), default=0)


def full_range(*shape, dtype=np.int8):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(shape).integers(limits.min - 20, limits.max + 21, shape)
    return np.clip(values, limits.min, limits.max).astype(dtype)


def host_runs(target):
    try:
        with ft.target(target):
            ft.jit(lambda x: x.move(0))(np.empty(1, np.float32))
    except ft.ExecutionError:
        return False
    return True


def run(function, *args, **kwargs):
    return ft.jit(function)(*args, **kwargs)


def assert_close(actual, expected, tolerance=1e-5):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.float64), expected, tolerance, tolerance)


@contextlib.contextmanager
def compiling_at_most(count):
    before = ft.cache_info().compiles
    yield
    assert ft.cache_info().compiles - before <= count


def reference(a, b, dtype=np.float32):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32).astype(dtype)


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@contextlib.contextmanager
def guarded(*shape, dtype=np.float32):
    """A dense output full of NaN, whose surroundings must stay as they are."""
    size, margin = int(np.prod(shape)), 256
    memory = np.full(size + 2 * margin, -77, dtype)
    out = memory[margin : margin + size].reshape(shape)
    out[...] = np.nan
    yield out
    assert (memory[:margin] == -77).all() and (memory[margin + size :] == -77).all()


def fenced(x, at_end=True):
    """A copy with the same strides, that ends or starts at a page which faults when touched."""
    if isinstance(x, ft.Blocked):
        return ft.Blocked(fenced(x.data, at_end), x.shape, x.format)
    low, high = np.lib.array_utils.byte_bounds(x)
    page = mmap.PAGESIZE
    room = -((low - high) // page) * page
    memory = mmap.mmap(-1, room + 2 * page)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for fence in (base, base + page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), page, 0) == 0
    start = page + (room - (high - low)) * at_end + x.ctypes.data - low
    placed = np.ndarray(x.shape, x.dtype, memory, start, x.strides)
    placed[...] = x
    return placed


@ft.jit
def matmul(a, b, out):
    out[...] = ft.matmul(a, b, out.dtype)


def check_matmul(a, b, dtype=np.float32):
    expected = reference(a, b, dtype)
    with guarded(*expected.shape, dtype=dtype) as out:
        matmul(a, b, out)
    assert_same(out, expected)


@dataclass
class Config:
    view: list = field(default_factory=lambda: [128, 256])
    m_tile: list = field(default_factory=lambda: [64, 64])
    k_tile: list = field(default_factory=lambda: [64, 64])
    n_tile: list = field(default_factory=lambda: [64, 64])
    a_trans: bool = False
    b_trans: bool = False
    split_k: bool = False


@ft.frontend.jit(debug_options={"compile_debug_mode": 0, "runtime_debug_mode": 0})
def by_views(
    a: ft.Tensor([ft.STATIC, ft.STATIC]),
    b: ft.Tensor([ft.STATIC, ft.STATIC]),
    out: ft.Tensor([ft.STATIC, ft.STATIC]),
    cfg,
):
    ft.set_cube_tile_shapes(cfg.m_tile, cfg.k_tile, cfg.n_tile, enable_split_k=cfg.split_k)
    rows, cols = cfg.view
    for i in ft.loop(0, (out.shape[0] + rows - 1) // rows, 1, name="rows", idx_name="i"):
        for j in ft.loop(0, (out.shape[1] + cols - 1) // cols, 1, name="columns"):
            r, c = slice(i * rows, i * rows + rows), slice(j * cols, j * cols + cols)
            out[r, c] = ft.matmul(
                a[:, r] if cfg.a_trans else a[r, :],
                b[c, :] if cfg.b_trans else b[:, c],
                out.dtype,
                a_trans=cfg.a_trans,
                b_trans=cfg.b_trans,
            )


@contextlib.contextmanager
def raises_here(error, message):
    """Expects ``error``, which matches ``message`` and quotes the line marked ``# here``."""
    caller = inspect.currentframe().f_back.f_back
    lines, first = inspect.getsourcelines(caller)
    (line,) = (first + i for i, text in enumerate(lines) if text.rstrip().endswith("# here"))
    with pytest.raises(error, match=re.compile(message, re.S)) as caught:
        yield
    assert str(caught.value).startswith(f"{caller.f_code.co_filename}:{line}: ")
    assert "# here" in str(caught.value)


def start_python(program, prelude=True, **options):
    imports = "import numpy as np, fractile as ft\nfrom support import *\n"
    return subprocess.Popen(
        [sys.executable, "-c", imports * prelude + textwrap.dedent(program)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parent,
        **options,
    )


def finish(process, typed=None, timeout=300):
    """Gives what it prints."""
    try:
        printed, complaints = process.communicate(typed, timeout)
    finally:
        process.kill()
    assert process.returncode == 0, complaints
    return printed.strip()


def run_python(program, typed=None, timeout=300, **options):
    """Runs a program that could crash or hang, and gives what it prints."""
    return finish(start_python(program, **options), typed, timeout)


@ft.jit
def tiled(a, b, out, m=None, k=None, n=None, split_k=False):
    if m:
        ft.set_cube_tile_shapes(m, k, n, enable_split_k=split_k)
    out[...] = ft.matmul(a, b, out.dtype)


def squares(size):
    return [ft.Tensor([size, size], ft.DT_FP16)] * 3
