"""``kernel.tune`` finds good tilings, harms nothing, and loses nothing."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import signal
import threading
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)

import numpy as np
import pytest

import fractile as ft
from fractile._targets.kinds import target_named
from fractile._tuning.rig import Rig
from fractile._tuning.space import Space
from support.checks import assert_same, raises_here, reference
from support.kernels import matmul, tiled
from support.operands import ints
from support.processes import run_python, start_python
from support.searches import ENDLESS, tune

pytestmark = pytest.mark.usefixtures("cache")

POOR = {"m": [32, 32], "k": [32, 32], "n": [32, 32]}


def operands(m, k, n):
    return ints(m, k, dtype=np.float16), ints(k, n, dtype=np.float16), np.zeros((m, n), np.float32)


def stored_trials(cache):
    records = [json.loads(path.read_text()) for path in cache.glob("tuning/*.json")]
    return [t for record in records for search in record["searches"] for t in search["trials"]]


@ft.jit
def poor_convolution(x, w):
    ft.set_cube_tile_shapes([32, 32], [16, 16], [16, 16])
    return ft.ops.conv2d(x, w, padding=1)


SEARCHES = {
    "matmul": lambda: (tiled, operands(32, 128, 128), POOR),
    "convolution": lambda: (
        poor_convolution,
        [ints(1, 32, 12, 12, dtype=np.float16), ints(32, 32, 1, 3, dtype=np.float16)],
        {},
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_the_cube_search_nears_the_optimum_in_a_tenth_of_the_trials(name, cube):
    kernel, args, kwargs = SEARCHES[name]()
    times = [
        kernel.with_tiling(tiling).profile(*args, compute=False, **kwargs).seconds
        for tiling in kernel.tilings(*args, **kwargs)
    ]
    result = kernel.tune(*args, budget_s=ENDLESS, **kwargs)
    assert len(times) >= 500 and times[0] == result.default_seconds >= 1.1 * min(times)
    assert len(result.trials) <= len(times) / 10
    assert result.best_seconds <= 1.03 * min(times)
    assert kernel.profile(*args, compute=False, **kwargs).seconds == result.best_seconds


@pytest.mark.parametrize("on", ["cpu", "cube"])
def test_tuning_leaves_the_arguments_alone(on):
    @ft.jit(target=on)
    def accumulate(a, b, c):
        c += a @ b

    a, b, c = (np.ones(shape, np.float32) for shape in [(40, 32), (32, 48), (40, 48)])
    result = tune(accumulate, a, b, c)
    assert len(result.trials) > 1 and not any(trial.problem for trial in result.trials)
    assert result.best_seconds <= result.default_seconds
    assert (a == 1).all() and (c == 1).all()
    accumulate(a, b, c)
    assert (c == 33).all()


def test_a_poor_start_on_the_cpu_is_bettered(monkeypatch):
    """By a clock that makes the start, which is timed first, twice as slow as any other."""
    timed = []

    def seconds(rig, program, runs=1):
        timed.append(program)
        return 2.0 if program is timed[0] else 1.0

    monkeypatch.setattr(Rig, "seconds", seconds)
    a, b, out = operands(96, 96, 96)
    poor = matmul.with_tiling(ft.Tiling(scheme="outer", mr=1, nr=4, kc=16))
    result = tune(poor, a, b, out)
    assert result.best != result.trials[0].tiling
    assert (result.default_seconds, result.best_seconds) == (2, 1)
    matmul(a, b, out)
    assert_same(out, reference(a, b))


def test_ops_and_vector_kernels_are_tuned_too(kind):
    x = ints(64, 300)
    if kind == "interpret":
        with raises_here(ft.ArgumentError, "nothing to tune"):
            ft.ops.softmax.tune(x)  # here
    else:
        assert len(tune(ft.ops.softmax, x).trials) > 1


def test_no_budget_gives_the_default(cube):
    result = tiled.tune(*operands(64, 64, 64), budget_s=0, **POOR)
    assert result.best == result.trials[0].tiling and len(result.trials) == 1


def test_the_result_prints_and_plots(cube):
    import matplotlib

    matplotlib.use("agg")
    result = tune(tiled, *operands(128, 256, 128), **POOR)
    title, _, default, winner, *_ = str(result).splitlines()
    assert title == f"tiled on cube: {len(result.trials)} trials, 0 rejected"
    assert default.split()[0] == "default" and float(winner.split()[2]) > 1
    assert len(result.plot().lines[0].get_ydata()) == len(result.trials)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget_s": -1}, "budget_s"),
        ({"budget_s": "1"}, "budget_s"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_bad_options(options, message):
    with raises_here(ft.ArgumentError, message):
        matmul.tune(*operands(4, 4, 4), **options)  # here


def test_only_a_terminal_gets_a_progress_bar():
    program = """
        import sys
        from support.searches import tune
        if {terminal}:
            import fcntl, os, pty, struct, termios
            reader, writer = pty.openpty()
            fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        else:
            import os
            reader, writer = os.pipe()
        sys.stderr = open(writer, "w")
        tune(matmul, *[ints(32, 32) for _ in range(3)], trials=2)
        print("done", file=sys.stderr, flush=True)
        print(os.read(reader, 100))
    """
    assert "matmul on cpu:" in run_python(program.format(terminal=True))
    assert run_python(program.format(terminal=False)) == repr(b"done\n")


TUNED_CALL = """
    from support.searches import tune
    a, b, out = ints(256, 512, dtype=np.float16), ints(512, 256, dtype=np.float16), ints(256, 256)
    poor = dict(m=[32, 32], k=[32, 32], n=[32, 32])
    with ft.target("cube"):
        {}
"""


def test_a_second_process_uses_the_winner_without_compiling():
    search = "print(tune(tiled, a, b, out, **poor).best_seconds)"
    best = run_python(TUNED_CALL.format(search))
    call = """tiled(a, b, out, **poor)
        assert_same(out, reference(a, b))
        print(*ft.cache_info(), tiled.profile(a, b, out, **poor).seconds)"""
    assert run_python(TUNED_CALL.format(call)) == f"0 1 {best}"


def test_a_record_follows_a_kernel_to_other_lines(cube):
    def define(blank_lines):
        names = {"ft": ft}
        body = "def f(a, b):\n ft.set_cube_tile_shapes(*[[16, 16]] * 3)\n return a @ b"
        exec("\n" * blank_lines + body, names)
        return ft.jit(names["f"])

    a, b, _ = operands(128, 128, 128)
    result = tune(define(0), a, b)
    assert define(9).profile(a, b).seconds == result.best_seconds < result.default_seconds


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_search_loses_no_trial(how, cache):
    call = "r = matmul.tune(*[ints(200, 200) for _ in range(3)], budget_s={}); print(len(r.trials))"
    pause_in_the_fifth = """
import signal, threading
from fractile._tuning.trials import Judge
signal.signal(signal.SIGINT, signal.default_int_handler)
scored, score = [], Judge.score
def pausing(judge, tiling):
    scored.append(tiling)
    if len(scored) == 4:
        print(flush=True)
        while True:
            threading.Event().wait(0.05)
    return score(judge, tiling)
Judge.score = pausing
"""
    with start_python(pause_in_the_fifth + call.format(ENDLESS)) as process:
        process.stdout.readline()
        process.send_signal(how)
        assert process.wait() == -how
    assert len(stored_trials(cache)) == int(run_python(call.format(0))) == 4


class Watched(Executor):
    """Calls ``interfere`` before it passes on the sixth trial."""

    def __init__(self, executor, interfere):
        self.executor, self.interfere, self.futures = executor, interfere, []

    def submit(self, *args):
        if len(self.futures) == 5:
            self.interfere()
        self.futures.append(self.executor.submit(*args))
        return self.futures[-1]

    def finished(self):
        return sum(not f.cancelled() and f.done() and not f.exception() for f in self.futures)


def tune_on(executor):
    a, b, out = operands(128, 256, 128)
    result = tiled.tune(a, b, out, budget_s=ENDLESS, executor=executor, **POOR)
    assert len(result.trials) > 30 and result.best_seconds < 0.9 * result.default_seconds
    tiled(a, b, out, **POOR)
    assert_same(out, reference(a, b))
    return result


@pytest.mark.parametrize("kills", [False, True])
def test_a_process_pool(kills, cube):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        worker = pool.submit(os.getpid).result()

        def kill():
            os.kill(worker, signal.SIGKILL)
            # The pool is broken from then on.
            with contextlib.suppress(BrokenExecutor):
                while True:
                    pool.submit(int).result()

        executor = Watched(pool, lambda: kills and kill())
        tune_on(executor)
    assert executor.finished() <= 5 if kills else executor.finished() > 30


def test_a_dask_cluster_with_a_worker_killed(cube, tmp_path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as c, Client(c) as client:
        worker = min(client.run(os.getpid).values())
        executor = Watched(client.get_executor(), lambda: os.kill(worker, signal.SIGKILL))
        tune_on(executor)
    assert executor.finished() > 30


def test_trials_that_are_cancelled_in_a_queue_run_here(cube):
    release = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(release.wait)

        class Closing(Executor):
            def submit(self, *args):
                future = pool.submit(*args)
                pool.shutdown(wait=False, cancel_futures=True)
                release.set()
                return future

        tune_on(Closing())


@pytest.mark.parametrize("error", [None, asyncio.CancelledError(), SystemExit()])
def test_trials_that_end_without_a_result_run_here(error, cube):
    class Failing(Executor):
        def submit(self, *args):
            future = Future()
            future.set_exception(error) if error else future.cancel()
            return future

    tune_on(Failing())


def test_times_from_another_cpu_are_not_mixed_in(caplog):
    class Foreign(Executor):
        def submit(self, function, *args):
            verdict = function(*args)._replace(score=-1, origin=("another CPU", ""))
            future = Future()
            future.set_result(verdict)
            return future

    result = tune(matmul, *operands(16, 16, 16), executor=Foreign())
    assert "another CPU" in caplog.text
    assert min(trial.seconds for trial in result.trials) > 0 and len(result.trials) > 1


def test_a_search_can_start_from_a_size_that_it_would_not_offer():
    """An edited record brings such a size, and 0 is among the options."""
    text = ft.jit(lambda a: a + a).compile(ints(512, 512)).ir()
    (part,) = Space(text, target_named("cpu")).parts
    assert part.nearest(part.resolve({"vec_unroll": 1000}))["vec_unroll"] == max(
        part.options["vec_unroll"]
    )
