"""A process exits cleanly, whatever its daemon threads are doing."""

import pytest

from support.processes import run_python

WORK = {
    "running": "kernel(a, 1)",
    "emulating": "ft.jit(lambda a: a @ a, target='cube')(a)",
    "compiling": "kernel(a, next(numbers))",
    "tracing": "volatile(a)",
    "interpreting": "interpreted(a)",
    "profiling": "kernel.profile(a, 1)",
}


@pytest.mark.parametrize("work", WORK)
def test_a_daemon_thread_in_a_kernel(work):
    program = f"""
        import itertools, threading, time
        import numpy as np, fractile as ft
        a, numbers = np.ones((200, 200), np.float32), itertools.count()
        kernel = ft.jit(lambda a, n: a @ a + n)
        volatile = ft.jit(lambda a: a + 0 * time.time())
        interpreted = ft.jit(lambda a: a + 1, target="interpret")
        started = threading.Semaphore(0)

        def serve():
            while True:
                {WORK[work]}
                started.release()

        for _ in range(2):
            threading.Thread(target=serve, daemon=True).start()
        for _ in range(3):
            started.acquire()
        print("done")
    """
    assert run_python(program, prelude=False) == "done"
