"""Living in a process: threads, forks, other libraries, and the edges of memory."""

import subprocess

import numpy as np
import pytest

import fractile as ft
from fractile import _core
from support import run_python


def by_row_blocks(a, b, out):
    for i in ft.loop(0, out.shape[-2], 50):
        out[..., i : i + 49, :] = a[..., i : i + 49, :] @ b


@pytest.mark.parametrize("function", [lambda a, b, out: out.move(a @ b), by_row_blocks])
@pytest.mark.parametrize(
    ("batch", "m", "k", "n"),
    [(1, 301, 700, 333), (3, 130, 600, 90), (1, 2, 900, 3001), (70, 9, 40, 33)],
)
def test_results_do_not_depend_on_the_threads(set_threads, function, batch, m, k, n):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((batch, m, k), "f4"), rng.standard_normal((batch, k, n), "f4")
    kernel, results = ft.jit(function), set()
    for threads in (1, 2, 3, 8, 64):
        set_threads(threads)
        out = np.zeros((batch, m, n), np.float32)
        kernel(a, b, out)
        results.add(out.tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(out[:, :2], a[:, :2] @ b, atol=1e-3)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_fork(library):
    run_python(f"""
        import os, {library}
        ft.set_num_threads(2)
        check_matmul(ints(200, 200), ints(200, 200))
        if (child := os.fork()) == 0:
            check_matmul(ints(200, 200), ints(200, 200))
            check_matmul(ints(201, 200), ints(200, 200))
            ones = {library}.ones((300, 300))
            os._exit(int((ones @ ones).sum() != 300**3))
        assert os.waitpid(child, 0)[1] == 0
        check_matmul(ints(200, 200), ints(200, 200))
    """)


def test_import_in_a_child_whose_parent_used_openmp():
    program = """
        import os, torch
        torch.set_num_threads(2)
        torch.ones(500, 500) @ torch.ones(500, 500)
        if (child := os.fork()) == 0:
            from support import *
            ft.set_num_threads(2)
            check_matmul(ints(200, 200), ints(200, 200))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(program, prelude=False)


def test_python_threads_on_small_stacks_from_a_cold_cache():
    run_python("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        threading.stack_size(512 * 1024)
        ft.set_num_threads(2)
        def work(i):
            check_matmul(ints(150, 150 + i % 2, seed=i, dtype=np.float16), ints(150 + i % 2, 150))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(200)))
        assert ft.cache_info().compiles == 2
    """)


def test_idle_workers_sleep():
    run_python("""
        import time
        ft.set_num_threads(4)
        a, out = ints(256, 256), np.empty((256, 256), np.float32)
        matmul(a, a, out)
        time.sleep(1)
        used = time.process_time()
        time.sleep(0.5)
        assert time.process_time() - used < 0.02
    """)


def test_the_floating_point_mode_is_left_alone():
    run_python("check_matmul(ints(200, 200), ints(200, 200)); x = 1e-310; assert x * 1.0 == x > 0")


def test_no_llvm_symbol_is_exported():
    table = subprocess.check_output(["nm", "-D", "--defined-only", _core.__file__], text=True)
    assert [line.split()[-1] for line in table.splitlines()] == ["PyInit__core"]


@pytest.mark.parametrize("order", ["fractile, torch, numba", "numba, torch, fractile"])
def test_beside_another_llvm(order):
    program = f"""
        import {order}
        from support import *
        assert numba.njit(lambda x: x + 1)(1) == 2
        check_matmul(ints(9, 9), ints(9, 9))
        assert numba.njit(lambda x: x * 3)(2) == 6
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8
    """
    run_python(program, prelude=False)


@pytest.mark.parametrize("dtype", ["np.float32", "np.float16", "BF16"])
def test_nothing_is_touched_past_the_end(target, dtype):
    run_python(f"""
        import ctypes, itertools, mmap
        def at_the_edge(x):
            memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
            edge = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + 2 * mmap.PAGESIZE
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(edge), mmap.PAGESIZE, 0) == 0
            placed = np.ndarray(x.shape, x.dtype, memory, 2 * mmap.PAGESIZE - x.nbytes)
            placed[...] = x
            return placed
        for m, n, k, flip in itertools.product([1, 7], [1, 17], [1, 3, 9], [False, True]):
            a, b = ints(m, k, dtype={dtype}), ints(k, n, dtype={dtype})
            out = at_the_edge(np.zeros((m, n), {dtype}))
            with ft.target({target!r}):
                matmul(*(at_the_edge(x.T).T if flip else at_the_edge(x) for x in (a, b)), out)
            assert_same(out, reference(a, b))
    """)


def test_offsets_beyond_32_bits(target):
    run_python(f"""
        import mmap
        pitch = 2 * (2**30 + 64)
        memory = mmap.mmap(-1, 5 * pitch, mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0))
        a = np.ndarray((5, 16), np.float16, memory, strides=(pitch, 2))
        a[...] = np.arange(1, 6)[:, None]
        with ft.target({target!r}):
            check_matmul(a, np.ones((16, 3), np.float16))
    """)


def test_running_out_of_memory_raises():
    tall = np.broadcast_to(np.float32(1), (2**26, 1))
    with pytest.raises(ft.ExecutionError, match=r"test_process.py:\d+: out of memory"):
        ft.jit(lambda x: x @ x.T)(tall)


def test_workspace_is_bounded():
    # Half-precision results need the most: their partial sums wait in fp32.
    growth = run_python("""
        import resource
        ft.set_num_threads(2)
        a, b, out = (np.ones(s, np.float16) for s in [(40000, 1100), (1100, 1100), (40000, 1100)])
        compiled = by_views.compile(a, b, out, Config())
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        compiled(a, b, out)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        assert out[::97].min() == out[::97].max() == 1100
    """)
    assert int(growth) < 64 * 1024


@pytest.mark.parametrize("shape", [(60_000, 256, 512), (4, 28_160, 4224), (64, 256, 84_480)])
def test_workspace_does_not_grow_with_the_operands(shape):
    grown = run_python(f"""
        import resource
        m, k, n = {shape}
        operands = [np.ones(shape, np.float16) for shape in [(m, k), (k, n), (m, n)]]
        compiled = matmul.compile(*operands)
        ft.set_num_threads(2)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        compiled(*operands)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        assert (operands[2] == k).all()
    """)
    assert int(grown) < 24 << 10
