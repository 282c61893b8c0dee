"""Hands trials to an executor, and runs here those that it loses."""

import concurrent.futures as futures
import os
import time
from collections.abc import Callable, Iterator

from fractile._files import log
from fractile._tuning.tiling import Tiling
from fractile._tuning.trials import Judge, Verdict, origin_of, run_trial

# An executor that fails this many trials in a row is given up.
_MOST_LOST = 32
_MOST_IN_FLIGHT = 256


class _Sweep:
    def __init__(self, judge: Judge, executor: futures.Executor | None) -> None:
        self._judge, self._executor = judge, executor
        self._flying: dict[futures.Future[Verdict], Tiling] = {}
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
        # They would disturb the timing of the finalists.
        futures.wait(running, timeout=1)
        yield from self._collect(time.monotonic())

    def _submit(self, ask: Callable[[], Tiling | None]) -> None:
        while self._executor and len(self._flying) < self._width and (tiling := ask()):
            try:
                self._flying[self._executor.submit(run_trial, self._judge.job, tiling)] = tiling
            except Exception as error:
                self._lost.append(tiling)
                self._give_up(f"it takes no more work ({error})")

    def _collect(self, deadline: float) -> Iterator[tuple[Tiling, Verdict]]:
        timeout = max(deadline - time.monotonic(), 0)
        done, _ = futures.wait(self._flying, timeout, futures.FIRST_COMPLETED)
        # Workers that finish all they were given between two looks could do more.
        if len(done) == self._width:
            self._width = min(2 * self._width, _MOST_IN_FLIGHT)
        for future in done:
            tiling = self._flying.pop(future)
            try:
                verdict = future.result()
                if verdict.origin == origin_of(self._judge.job.target):
                    self._failures = 0
                    yield tiling, verdict
                    continue
                trouble = f"a worker has another CPU or build ({', '.join(verdict.origin)})"
            except (Exception, futures.CancelledError) as error:
                trouble = f"a trial was lost ({error!r})"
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
