"""Hands trials to an executor, and runs here those that it loses."""

import concurrent.futures as futures
import contextlib
import os
import queue
import time
from collections.abc import Callable, Iterator

from fractile._tuning.trials import Judge, Verdict, origin_of, run_trial
from fractile._types.logs import log
from fractile._types.tiling import Tiling

# An executor that fails this many trials in a row is given up.
_MOST_LOST = 32
_MOST_IN_FLIGHT = 256


class _Sweep:
    def __init__(self, judge: Judge, executor: futures.Executor | None) -> None:
        self._judge, self._executor = judge, executor
        self._flying: dict[futures.Future[Verdict], Tiling] = {}
        # Filled by callbacks. `futures.wait` misses one that is cancelled while it is queued.
        self._landed: queue.SimpleQueue[futures.Future[Verdict]] = queue.SimpleQueue()
        self._lost: list[Tiling] = []
        self._failures = 0
        self._width = 2 * (os.cpu_count() or 1)

    def run(
        self, ask: Callable[[], Tiling | None], deadline: float
    ) -> Iterator[tuple[Tiling, Verdict]]:
        try:
            while time.monotonic() < deadline:
                self._submit(ask)
                if self._flying:
                    yield from self._collect(deadline)
                elif tiling := self._lost.pop() if self._lost else ask():
                    yield tiling, self._judge.score(tiling)
                else:
                    return
        finally:
            running = [future for future in self._flying if not future.cancel()]
        self._executor = None
        # They would disturb the timing of the finalists.
        futures.wait(running, timeout=1)
        yield from self._collect(time.monotonic())

    def _submit(self, ask: Callable[[], Tiling | None]) -> None:
        while self._executor and len(self._flying) < self._width and (tiling := ask()):
            try:
                future = self._executor.submit(run_trial, self._judge.job, tiling)
            except Exception as error:
                self._lost.append(tiling)
                self._give_up(f"it takes no more work ({error})")
            else:
                self._flying[future] = tiling
                future.add_done_callback(self._landed.put)

    def _await(self, deadline: float) -> list[futures.Future[Verdict]]:
        """Waits for one to end in any way, and gives all that have."""
        done = []
        with contextlib.suppress(queue.Empty):
            done.append(self._landed.get(timeout=max(deadline - time.monotonic(), 0)))
            while True:
                done.append(self._landed.get_nowait())
        return done

    def _collect(self, deadline: float) -> Iterator[tuple[Tiling, Verdict]]:
        done = self._await(deadline)
        # Workers that finish all they were given between two looks could do more.
        if len(done) == self._width:
            self._width = min(2 * self._width, _MOST_IN_FLIGHT)
        for future in done:
            tiling = self._flying.pop(future)
            if future.cancelled():
                trouble = "its trials are cancelled"
            elif (error := future.exception()) is not None:
                trouble = f"a trial was lost ({error!r})"
            elif (verdict := future.result()).origin != origin_of(self._judge.job.target):
                trouble = f"a worker has another CPU or build ({', '.join(verdict.origin)})"
            else:
                self._failures = 0
                yield tiling, verdict
                continue
            self._lost.append(tiling)
            self._failures += 1
            if self._failures == _MOST_LOST:
                self._give_up(trouble)
            elif self._failures == 1 and not future.cancelled():
                log.warning("fractile: %s; no time is taken from it", trouble)

    def _give_up(self, reason: str) -> None:
        if self._executor:
            log.warning("fractile: tuning goes on without the executor, since %s", reason)
        self._executor = None


def sweep(
    judge: Judge,
    executor: futures.Executor | None,
    ask: Callable[[], Tiling | None],
    deadline: float,
) -> Iterator[tuple[Tiling, Verdict]]:
    """Scores what ``ask`` gives, until it gives None or the deadline passes."""
    return _Sweep(judge, executor).run(ask, deadline)
