"""Workers have the cores that the process may use, and the caller's floating-point mode."""

import os

import pytest

from support.processes import need_gnu_openmp, run_python

CORES = os.sched_getaffinity(0)
UNCOUNTED = {name: text for name, text in os.environ.items() if not name.endswith("NUM_THREADS")}


@pytest.mark.skipif(len(CORES) < 2, reason="it takes two cores")
@pytest.mark.parametrize(
    "binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PROC_BIND": "master"}, {"OMP_PLACES": "threads"}]
)
@pytest.mark.parametrize("loading", ["import torch", "ctypes.CDLL('libgomp.so.1')"])
def test_openmp_binds_only_its_own_threads(binding, loading):
    """Loaded privately, it binds the main thread and lends no workers."""
    need_gnu_openmp()
    program = f"""
        import os, time
        {loading}
        own, others = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        threads, a = ft.get_num_threads(), ints(300, 300)
        ft.set_num_threads(2)
        matmul(a, a, a.copy())
        (worker,) = set(os.listdir("/proc/self/task")) - others
        while os.sched_getaffinity(int(worker)) <= own != {CORES}:
            time.sleep(0.01)
        assert os.sched_getaffinity(0) == own
        print(threads)
    """
    unbound = run_python("print(ft.get_num_threads())", env=UNCOUNTED)
    assert run_python(program, env=UNCOUNTED | binding) == unbound


def test_cores_that_the_user_took_away_stay_away():
    program = f"""
        import os
        os.sched_setaffinity(0, [{min(CORES)}])
        import torch
        print(ft.get_num_threads())
    """
    assert run_python(program, env=UNCOUNTED | {"OMP_PROC_BIND": "true"}) == "1"


# The values of FE_UPWARD.
MODES = """
        import platform
        libm = ctypes.CDLL("libm.so.6")
        UPWARD = 0x800 if platform.machine() == "x86_64" else 0x400000
"""


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_workers_round_as_the_caller_does(library):
    run_python(f"""{MODES}
        import {library}
        add, x = ft.jit(lambda x: x + 2.0**-40), np.ones((2000, 2000), np.float32)
        ft.set_num_threads(4)
        for mode, expected in [(0, 1), (UPWARD, 1 + 2.0**-23), (0, 1)]:
            libm.fesetround(mode)
            assert all((add(x) == expected).all() for _ in range(10))
    """)


def test_openmp_workers_flush_for_a_kernel_and_not_after_it():
    run_python("""
        import torch
        scale, x = ft.jit(lambda x: x * 1.5), torch.full((2000, 2000), 1e-39)
        torch.set_num_threads(2)
        ft.set_num_threads(2)
        assert scale(x).view(torch.int32).all()
        torch.set_flush_denormal(True)
        assert not any(scale(x).view(torch.int32).any() for _ in range(10))
        torch.set_flush_denormal(False)
        assert (x * 1.5).view(torch.int32).all()
    """)


def test_code_does_not_depend_on_the_mode_that_it_is_compiled_in():
    run_python(f"""{MODES}
        import torch
        def kernel(x):
            return ft.exp(x) / 3 + ft.sqrt(ft.full((4,), 2.0)) * ft.tanh(x) + ft.mean(x) * 1e-40
        compiled = ft.jit(kernel).compile(ints(7, 4))
        expected = compiled.ir("asm")
        libm.fesetround(UPWARD)
        torch.set_flush_denormal(True)
        assert ft._core.Program(compiled.ir("tile"), "cpu").ir("asm") == expected
        assert ft.jit(kernel).compile(ints(7, 4)).ir("tile") == compiled.ir("tile")
        assert libm.fegetround() == UPWARD and np.float32(1e-30) * np.float32(1e-10) == 0
    """)
