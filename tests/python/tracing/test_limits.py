"""Kernels and calls far beyond real use are refused quickly, or take bounded memory."""

import numpy as np
import pytest

import fractile as ft
from support.checks import assert_same, raises_here
from support.kernels import run
from support.operands import ints
from support.processes import run_python


def test_a_long_python_loop_is_told_to_use_ft_loop():
    reached = []

    def unrolled(x):
        for i in range(100_000):
            x[i % 4] = 1  # here
        reached.append(True)

    with raises_here(ft.CompileError, "more than 50,000 ops.*Use ft.loop"):
        run(unrolled, ints(4, 4))
    assert not reached


def test_a_long_kernel_is_right(kind):
    def chain(x):
        for i in range(1500):
            x = x + 1 if i % 3 else x - 2
        return x

    assert_same(run(chain, ints(20)), ints(20))


def test_rank(kind):
    x = ints(*[1] * 14, 2, 3)
    assert_same(run(lambda x: x + x, x), 2 * x)
    with raises_here(ft.Error, "16"):
        run(lambda x: x[None] + 1, x)  # here


def test_loop_depth():
    def nest(x, depth):
        if depth == 0:
            x += 1
            return
        for _ in ft.loop(1):  # here
            nest(x, depth - 1)

    run(nest, x := np.zeros(1, np.float32), 31)
    assert x == 1
    with raises_here(ft.CompileError, "nest at most 32 deep"):
        run(nest, x, 33)


@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_running_out_of_memory_raises(on):
    tall = np.broadcast_to(np.float32(1), (2**26, 1))
    with ft.target(on), raises_here(ft.ExecutionError, "out of memory"):
        run(lambda x: x @ x.T, tall)  # here


@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_a_failed_allocation_of_workspace_raises(on):
    printed = run_python(f"""
        import resource
        @ft.jit(target={on!r})
        def kernel(x: ft.Tensor([ft.DYNAMIC])):
            t = ft.zeros((x.shape[0], 1024))
            t[::2] = 1
            return ft.sum(t[::-1, ::-1] * t)
        kernel(ints(3))
        used = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
        try:
            kernel(ints(2**17))
        except ft.ExecutionError as error:
            print(error)
        assert kernel(ints(3)) == 2048
    """)
    assert "out of memory" in printed


@pytest.mark.parametrize("call", ["matmul(a, a, out)", "matmul.profile(a, a, out, compute=False)"])
def test_ctrl_c_stops_an_emulation(call):
    """The signal and the limit both go by the time that the process itself has run."""
    printed = run_python(f"""
        import resource, signal, time
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        a = np.broadcast_to(np.ones(2**15, np.float16), (2**15, 2**15))
        out = np.empty(a.shape, np.float16)
        with ft.target("cube"):
            matmul = matmul.with_tiling(ft.Tiling(m_l0=64, n_l0=64, k_l0=16))
            matmul.compile(a, a, out)
            resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
                {call}
            except KeyboardInterrupt:
                check_matmul(ints(9, 9), ints(9, 9))
                print("stopped")
    """)
    assert printed == "stopped"


RESIDENT = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
"""


def test_a_million_calls_leave_memory_flat():
    grown = run_python(f"""{RESIDENT}
        a, kernel = ints(4, 4), ft.jit(lambda a, s, cfg: (a @ a + s, a))
        sizes = []
        for calls in (10_000, 1_000_000):
            for i in range(calls):
                kernel(a, a, (1, "x"))
            sizes.append(resident())
        print(sizes[1] - sizes[0])
    """)
    assert int(grown) < 1 << 20


def test_2000_kernels_leave_memory_flat():
    grown = run_python(f"""{RESIDENT}
        x, kernel = ints(4), ft.jit(lambda x, n: x + n)
        sizes = []
        for start in (0, 1000):
            for n in range(start, start + 1000):
                each = kernel if n % 2 or n < 700 else ft.jit(lambda x, n: x + n)
                assert each(x, n)[0] == x[0] + n
            sizes.append(resident())
        print(sizes[1] - sizes[0])
    """)
    assert int(grown) < 2 << 20


@pytest.mark.parametrize(
    "shape", [(40_000, 1100, 1100), (60_000, 256, 512), (4, 28_160, 4224), (64, 256, 84_480)]
)
def test_workspace_does_not_grow_with_the_operands(shape):
    """Half-precision results need the most: their partial sums wait in fp32."""
    grown = run_python(f"""
        import resource
        m, k, n = {shape}
        operands = [np.ones(shape, np.float16) for shape in [(m, k), (k, n), (m, n)]]
        compiled = by_views.compile(*operands, Config())
        ft.set_num_threads(2)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        compiled(*operands)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        assert (operands[2][::97] == k).all()
    """)
    assert int(grown) < 24 << 10
