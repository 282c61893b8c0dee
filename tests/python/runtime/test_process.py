"""Living in a process: threads, forks, other libraries, and the edges of memory."""

import subprocess

import numpy as np
import pytest

import fractile as ft
from fractile import _core
from support.processes import run_python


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
            import fractile as ft
            from support.kernels import check_matmul
            from support.operands import ints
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


@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_large_tiles_on_a_small_stack(on):
    run_python(f"""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        threading.stack_size(512 * 1024)
        def work():
            a, x, out = ints(4096, 2), ints(4, 65536), np.empty((4096, 4096), np.float32)
            with ft.target({on!r}):
                by_views(a, a, out, Config([4096, 4096], b_trans=True))
                assert_same(run(lambda x: x * x - ft.amax(x), x), x * x - 3)
            assert_same(out, reference(a, a.T))
        ThreadPoolExecutor().submit(work).result()
    """)


def test_idle_workers_sleep():
    run_python("""
        import time
        ft.set_num_threads(4)
        a, out = ints(256, 256), np.empty((256, 256), np.float32)
        others = set(Path("/proc/self/task").iterdir())
        matmul(a, a, out)
        workers = set(Path("/proc/self/task").iterdir()) - others
        assert workers
        # One that spins or polls for ever keeps this from ending.
        before, now = None, []
        while now != before or not all("(sleeping)" in status for status in now):
            time.sleep(0.1)
            statuses = [(worker / "status").read_text() for worker in workers]
            before, now = now, [str(re.findall("State.*|.*ctxt.*", text)) for text in statuses]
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
        from support.kernels import check_matmul
        from support.operands import ints
        assert numba.njit(lambda x: x + 1)(1) == 2
        check_matmul(ints(9, 9), ints(9, 9))
        assert numba.njit(lambda x: x * 3)(2) == 6
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8
    """
    run_python(program, prelude=False)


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
