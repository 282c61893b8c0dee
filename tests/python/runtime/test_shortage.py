"""With little memory or few threads to spare, a call works or raises. The process lives."""

import os

import pytest

from support.processes import need_gnu_openmp, run_python

# Gives what becomes of `work` in a child with so many MiB to spare.
CAPPED = """
        import os, resource
        def capped(work, mib, limit=resource.RLIMIT_AS):
            if child := os.fork():
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                return {0: "works", 10: "raises"}.get(status, f"{status} at {mib} MiB")
            cap(mib, limit)
            try:
                work()
            except (ft.Error, MemoryError):
                os._exit(10)
            os._exit(0)
        def cap(mib, limit=resource.RLIMIT_AS):
            pages = Path("/proc/self/statm").read_text().split()
            used = int(pages[0 if limit == resource.RLIMIT_AS else 5]) * mmap.PAGESIZE
            resource.setrlimit(limit, (used + int(mib * 2**20), resource.RLIM_INFINITY))
        def lift():
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
"""


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_compiling(on, limit):
    printed = run_python(f"""{CAPPED}
        a = np.ones((100, 100), np.float32)
        def work():
            with ft.target({on!r}):
                assert abs(ft.ops.attention(a, a, a, causal=True) - 1).max() < 1e-2
        amounts = [0, 1, 3, 5, 8, 16, 24, 32, 64, 130, 258, 262, 300]
        print(*(capped(work, mib, resource.{limit}) for mib in amounts))
    """)
    outcomes = printed.split()
    assert set(outcomes) == {"works", "raises"} and set(outcomes[-5:]) == {"works"}, printed


def test_a_refusal_harms_nothing():
    run_python(f"""{CAPPED}
        x, kernel = ints(4), ft.jit(lambda x: x + 1)
        cap(8)
        with pytest.raises(MemoryError, match="too little memory"):
            kernel(x)
        lift()
        assert_same(kernel(x), x + 1)
    """)


def test_memory_that_runs_out_inside_the_compiler():
    """A short text, whose constant takes a gigabyte."""
    run_python(f"""{CAPPED}
        x, kernel = ints(4), ft.jit(lambda x: x + 1)
        kernel(x)
        cap(100)
        text = "module attributes {{a = dense<[1, 2]> : tensor<2x i16000000>, b = dense<[%s]> : "
        text = text % ", ".join(["1"] * 500) + "tensor<500x i16000000>}} {{}}"
        with pytest.raises(MemoryError, match="ran out of memory"):
            ft._core.Program(text, "cpu")
        lift()
        assert_same(kernel(x), x + 1)
        with pytest.raises(MemoryError, match="start again"):
            ft.jit(lambda x: x + 2)(x)
    """)


@pytest.mark.parametrize(
    ("library", "variables"), [("numpy", {}), ("torch", {}), ("torch", {"OMP_STACKSIZE": "200M"})]
)
def test_starting_threads_with_little_memory(library, variables):
    program = f"""{CAPPED}
        import {library}
        a, out = np.ones((600, 600), np.float32), np.empty((600, 600), np.float32)
        matmul.compile(a, a, out)
        ft.set_num_threads(64)
        for mib in (0, 2, 9, 17, 20, 40, 70, 140, 200, 600, 1500):
            cap(mib)
            try:
                out[...] = 0
                matmul(a, a, out)
            except (ft.ExecutionError, MemoryError):
                assert mib < 200
                continue
            finally:
                lift()
            assert (out == 600).all()
    """
    run_python(program, env=os.environ | variables)


def test_a_team_that_torch_has_shrunk_is_not_regrown_without_room():
    need_gnu_openmp()
    run_python(f"""{CAPPED}
        import time, torch
        torch.set_num_threads(2)
        a, out, x = ints(300, 300), ints(300, 300), torch.ones(10**6)
        ft.set_num_threads(32)
        matmul(a, a, out)
        threads = len(os.listdir("/proc/self/task"))
        x.add_(1)
        while len(os.listdir("/proc/self/task")) > threads - 30:
            time.sleep(0.01)
        cap(60)
        with contextlib.suppress(ft.ExecutionError):
            matmul(a, a, out)
    """)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_limit_on_threads(library):
    run_python(f"""
        import os, resource, {library}
        a, expected = ints(300, 300), reference(ints(300, 300), ints(300, 300))
        kernel = ft.jit(lambda a: a @ a)
        ft.set_num_threads(1)
        ft.jit(lambda a: a @ a)(a[:5, :5])
        if os.getuid() == 0:  # Who has no limit.
            os.setuid(65534)
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
        ft.set_num_threads(8)
        assert (kernel(a) == expected).all()
    """)
