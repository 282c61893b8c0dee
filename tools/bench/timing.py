"""Times contenders in turn, so that the machine's moods fall on all alike."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bench import machine

# Gives the seconds that one run takes.
Timer = Callable[[], float]

_BURST_SECONDS = 0.015


class Contest(NamedTuple):
    """Each of ours is compared with the fastest of the peers. Results are checked already."""

    ours: dict[str, Timer]
    peers: dict[str, Timer]
    flops: float = 0


class Case(NamedTuple):
    name: str
    prepare: Callable[[], Contest]


Suite = Callable[[int], Iterator[Case]]


@dataclass
class Row:
    case: str
    variant: str
    threads: int
    seconds: float
    peer: str
    peer_seconds: float
    # Above 1, Fractile is faster.
    ratio: float
    # The fraction of the FMA peak, where that means something.
    peak: float | None


def timer(call: Callable[[], object]) -> Timer:
    """Times a burst of calls, and gives the median of its batches."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    def burst() -> float:
        first = batch(1)
        if first > 5 * _BURST_SECONDS:
            return first  # So long a call has no warm-up worth excluding.
        calls = max(1, int(_BURST_SECONDS / 30 / batch(1)))
        deadline = time.perf_counter() + _BURST_SECONDS
        times = [batch(calls)]
        while time.perf_counter() < deadline:
            times.append(batch(calls))
        return statistics.median(times)

    return burst


def check(
    name: str, result: np.ndarray[Any, Any], expected: np.ndarray[Any, Any], tolerance: float = 1e-5
) -> None:
    """Stops the run unless the result is right, by default to fp32's rounding."""
    error = np.abs(result - expected).max() / np.abs(expected).max()
    if not error < tolerance:
        raise SystemExit(f"{name} is wrong: its relative error is {error}")


def _wait_until_idle() -> None:
    """Lets the last contender's threads stop spinning."""
    for _ in range(200):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.002:
            return


def measure(case: Case, threads: int, rounds: int) -> Iterator[Row]:
    contest = case.prepare()
    timers = contest.peers | contest.ours
    if contest.flops:
        timers["peak"] = lambda: contest.flops / machine.fma_peak(threads)
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, run in timers.items():
            if threads > 1:
                _wait_until_idle()
            times[name].append(run())

    def speed_against(other: str, name: str) -> float:
        """Compares within each round, since the machine's speed drifts between them."""
        return statistics.median(a / b for a, b in zip(times[other], times[name], strict=True))

    for name in contest.ours:
        ratio, peer = min((speed_against(peer, name), peer) for peer in contest.peers)
        peak = min(times["peak"]) / min(times[name]) if contest.flops else None
        ours, theirs = (statistics.median(times[each]) for each in (name, peer))
        yield Row(case.name, name, threads, ours, peer, theirs, ratio, peak)
