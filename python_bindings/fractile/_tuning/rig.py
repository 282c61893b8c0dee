"""Checks and times programs on copies of one call's operands."""

import statistics
import time

import numpy as np

from fractile import _core
from fractile._export.source import make_runnable
from fractile._targets.target import Target
from fractile._tuning.operands import Output, Snapshot
from fractile._types.dtypes import DataType

_BURST_SECONDS = 1e-3

# A rival must beat the holder by this much, in this share of the rounds.
_MARGIN = 0.98
_SHARE = 0.75


class Rig:
    def __init__(self, snapshots: list[Snapshot], target: Target, threads: int) -> None:
        self._target, self.is_modelled = target, target.is_modelled
        self._snapshots, self._threads = snapshots, threads
        self._placed = [(snapshot.place(), *snapshot.axes) for snapshot in snapshots]
        self._is_dirty = [False] * len(snapshots)

    def _reset(self, program: _core.Program, poison: bool = False) -> None:
        """Restores what has been written. Poison goes into what the program only writes."""
        accesses, _ = _core.accesses(make_runnable(program, self._target))
        for i, (is_read, is_written) in enumerate(accesses):
            array = self._placed[i][0]
            if poison and is_written and not is_read:
                is_flag = self._snapshots[i].dtype is DataType.DT_BOOL
                array[...] = 1 if is_flag else np.iinfo(array.dtype).max
            elif self._is_dirty[i] and (is_read or poison):
                array[...] = self._snapshots[i].bits
                self._is_dirty[i] = False
            self._is_dirty[i] |= is_written

    def outputs(self, program: _core.Program) -> list[Output]:
        """What one run leaves in the arguments that it writes, and returns."""
        self._reset(program, poison=True)
        accesses, _ = _core.accesses(program)
        before = {i: self._placed[i][0].copy() for i, (_, writes) in enumerate(accesses) if writes}
        results = _core.results_of(program, self._placed, self._threads)
        after = {i: self._placed[i][0].copy() for i in before}
        return [
            Output(self._snapshots[i].dtype, after[i], after[i] != before[i]) for i in before
        ] + [
            Output(DataType(dtype), bits, bits != np.iinfo(bits.dtype).max)
            for dtype, bits in results
        ]

    def seconds(self, program: _core.Program, runs: int = 1) -> float:
        self._reset(program)
        return self._target.seconds(program, self._placed, self._threads, runs)

    def burst(self, program: _core.Program) -> float:
        first = self.seconds(program)
        # A kernel that reads indices from what it writes cannot be run again without a reset.
        _, steers_itself = _core.accesses(program)
        if self.is_modelled or first > 20 * _BURST_SECONDS or steers_itself:
            return first
        return self.seconds(program, max(int(_BURST_SECONDS / first), 1))

    def ratios(
        self, rivals: list[_core.Program], holder: _core.Program, rounds: range, seconds: float
    ) -> list[list[float]]:
        """Each rival's time over the holder's in each round, so that drifts in speed cancel.
        Rounds beyond the least in ``rounds`` run as long as ``seconds`` last."""
        if self.is_modelled:
            return [[self.seconds(rival) / self.seconds(holder)] for rival in rivals]
        deadline = time.monotonic() + seconds
        ratios: list[list[float]] = [[] for _ in rivals]
        for done in range(rounds.stop):
            if done >= rounds.start and time.monotonic() > deadline:
                break
            order = list(enumerate([*rivals, holder]))[:: 1 if done % 2 else -1]
            times = {i: self.burst(program) for i, program in order}
            for i, own in enumerate(ratios):
                own.append(times[i] / times[len(rivals)])
        return ratios

    def ratio(self, rival: _core.Program, holder: _core.Program) -> float:
        """A quick look, which only ranks the rival."""
        return statistics.median(self.ratios([rival], holder, range(2, 5), 0.03)[0])

    def winner(
        self, rivals: list[_core.Program], holder: _core.Program, seconds: float
    ) -> tuple[int, float] | None:
        """The fastest rival that beats the holder beyond noise, and its ratio."""
        clear = []
        for i, ratios in enumerate(self.ratios(rivals, holder, range(7, 41), seconds)):
            ratio = statistics.median(ratios)
            is_steady = sum(each < 1 for each in ratios) >= _SHARE * len(ratios)
            if is_steady and (self.is_modelled or ratio < _MARGIN):
                clear.append((i, ratio))
        return min(clear, key=lambda entry: entry[1], default=None)
