"""One trial, which may run in another process or on another machine."""

import math
import threading
from typing import NamedTuple

from fractile import _core
from fractile._cache.programs import compile_program, get_program
from fractile._targets.target import Target
from fractile._trace.kernel_text import apply_tiling
from fractile._tuning.operands import Output, Snapshot, find_difference
from fractile._tuning.rig import Rig
from fractile._types.errors import Error
from fractile._types.tiling import Tiling


class Job(NamedTuple):
    """What the trials of one search share."""

    token: bytes
    text: str
    target: Target
    start: Tiling
    snapshots: list[Snapshot]
    threads: int


class Verdict(NamedTuple):
    # The model's seconds, or the measured time over the start's.
    score: float
    problem: str | None
    # Scores compare only if these are equal.
    origin: tuple[str, str]


def origin_of(target: Target) -> tuple[str, str]:
    return target.machine(), _core.build_id()


class Judge:
    """Holds tilings against the one that a search starts from."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.rig = Rig(job.snapshots, job.target, job.threads)
        self.start = get_program(apply_tiling(job.start, job.text), job.target)
        self._expected: list[Output] | None = None

    def build(self, tiling: Tiling) -> _core.Program:
        return compile_program(apply_tiling(tiling, self.job.text), self.job.target)

    def find_fault(self, program: _core.Program) -> str | None:
        if self._expected is None:
            self._expected = self.rig.outputs(self.start)
        try:
            return find_difference(self.rig.outputs(program), self._expected)
        except Error as error:
            return str(error).splitlines()[0]

    def score(self, tiling: Tiling) -> Verdict:
        """Emulation is slow, so a modelled target has only the finalists' output checked."""
        score, problem = math.inf, None
        try:
            program = self.build(tiling)
            if self.rig.is_modelled:
                score = self.rig.seconds(program)
            elif not (problem := self.find_fault(program)):
                score = self.rig.ratio(program, self.start)
        except Error as error:
            problem = str(error).splitlines()[0]
        return Verdict(score, problem, origin_of(self.job.target))


_worker = threading.local()


def run_trial(job: Job, tiling: Tiling) -> Verdict:
    """What an executor runs. A worker keeps its copies for the job's next trial."""
    if getattr(_worker, "token", None) != job.token:
        _worker.judge, _worker.token = Judge(job), job.token
    judge: Judge = _worker.judge
    return judge.score(tiling)
