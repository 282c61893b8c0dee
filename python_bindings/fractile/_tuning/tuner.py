"""``kernel.tune``: searches each part of a kernel, then lets the finalists earn their place."""

import statistics
import time
from concurrent.futures import Executor

from fractile import _core
from fractile._cache import records
from fractile._cache.programs import get_program
from fractile._cache.records import Trial
from fractile._trace.kernel_text import apply_tiling
from fractile._tuning.result import TuningResult
from fractile._tuning.search import Search
from fractile._tuning.space import Part, Space
from fractile._tuning.trials import Job, Judge
from fractile._tuning.workers import sweep
from fractile._types.errors import Error
from fractile._types.tiling import Tiling

_FINALISTS = 3
# The share of the budget that is kept for them where times are measured.
_FINAL_SHARE = 0.2
# A modelled search ends after a tenth of the space, within these limits for each part.
_FEWEST_MODELLED, _MOST_MODELLED = 40, 120
# What these do cannot be seen on one thread.
_THREAD_FIELDS = ("threads", "vec_threads")


class Tuner:
    def __init__(self, name: str, job: Job, budget: float) -> None:
        self._began, self._budget = time.monotonic(), budget
        self._title = f"{name} on {job.target}"
        self._job, self._judge = job, Judge(job)
        self._rig = self._judge.rig
        self._space = Space(apply_tiling(job.start, job.text), job.target)
        self._record = records.blank([job.text], name, job.target)
        self._conditions = {
            "shapes": [snapshot.axes[0] for snapshot in job.snapshots],
            "threads": None if self._rig.is_modelled else job.threads,
            "build": _core.build_id(),
            "start": dict(self._space.default),
        }
        frozen = _THREAD_FIELDS if job.threads == 1 else ()
        self._searches = [Search(part, self._rig.is_modelled, frozen) for part in self._space.parts]
        self._open = list(self._searches)
        self._trials: dict[Tiling, Trial] = {}
        self._default_seconds = 0.0

    def run(self, executor: Executor | None) -> TuningResult:
        from tqdm import tqdm

        self._resume()
        reserve = 0 if self._rig.is_modelled else _FINAL_SHARE
        deadline = self._began + (1 - reserve) * self._budget
        scale = 1 if self._rig.is_modelled else self._default_seconds
        shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with tqdm(desc=self._title, total=1, bar_format=shape, leave=False, disable=None) as bar:
            for tiling, verdict in sweep(self._judge, executor, self._ask, deadline):
                self._add(Trial(tiling, verdict.score * scale, verdict.problem))
                gain = self._default_seconds / min(t.seconds for t in self._trials.values())
                bar.n = min((time.monotonic() - self._began) / max(self._budget, 1e-9), 1)
                bar.set_postfix_str(f"{len(self._trials)} trials, best {gain:.2f}x")
        best, ratio = self._decide()
        self._store(best, ratio)
        seconds = self._default_seconds
        best_seconds = self._trials[best].seconds if self._rig.is_modelled else ratio * seconds
        return TuningResult(self._title, best, best_seconds, seconds, list(self._trials.values()))

    def _resume(self) -> None:
        """Takes up the trials of an earlier search like this one, or else times the default."""
        for trial in records.trials_of(records.read(self._record["key"]), self._conditions):
            self._learn(trial)
        if not self._trials:
            runs = 1 if self._rig.is_modelled else 3
            seconds = statistics.median(self._rig.burst(self._judge.start) for _ in range(runs))
            self._add(Trial(self._space.default, seconds))

    def _learn(self, trial: Trial) -> None:
        self._default_seconds = self._default_seconds or trial.seconds
        self._trials[trial.tiling] = trial
        changed = self._space.changed_parts(trial.tiling)
        for search in self._searches:
            if changed == [search.part] and (point := search.part.find(trial.tiling)):
                search.tell(point, trial.seconds / self._default_seconds)

    def _add(self, trial: Trial) -> None:
        records.update(
            self._record, lambda record: records.add_trial(record, self._conditions, trial)
        )
        self._learn(trial)

    def _ask(self) -> Tiling | None:
        """Parts get trials in proportion to their estimates, and none gets very few."""
        if self._rig.is_modelled:
            # The default, the mix of the parts' winners and the two last rivals count too.
            tenths = sum(min(search.size // 10, _MOST_MODELLED) for search in self._searches)
            allowed = max(tenths, _FEWEST_MODELLED)
            if sum(search.trials for search in self._searches) + 4 >= allowed:
                return None
        floor = max((part.default.estimate for part in self._space.parts), default=0) / 8
        while self._open:
            search = min(self._open, key=lambda s: s.trials / max(s.part.default.estimate, floor))
            if point := search.ask():
                return self._space.varied(search.part, point)
            self._open.remove(search)
        return None

    def _ranked(self, part: Part) -> list[Tiling]:
        faster = [t for t in self._trials.values() if t.seconds < self._default_seconds]
        ranked = sorted(faster, key=lambda trial: trial.seconds)
        return [t.tiling for t in ranked if self._space.changed_parts(t.tiling) == [part]]

    def _checked(self, tiling: Tiling) -> _core.Program | None:
        """The tiling's program, if it gives the right output here."""
        try:
            program = self._judge.build(tiling)
        except Error:
            return None
        if problem := self._judge.find_fault(program):
            self._add(Trial(tiling, float("inf"), problem))
            return None
        return program

    def _final(self, rivals: list[Tiling], seconds: float) -> tuple[Tiling, float] | None:
        """The best of them that is right and beats the default, and its ratio."""
        if not self._rig.is_modelled:
            built = {tiling: program for tiling in rivals if (program := self._checked(tiling))}
            won = (
                self._rig.winner(list(built.values()), self._judge.start, seconds)
                if built
                else None
            )
            return (list(built)[won[0]], won[1]) if won else None
        for tiling in rivals:
            if tiling not in self._trials:
                self._add(Trial(tiling, *self._judge.score(tiling)[:2]))
        for tiling in sorted(rivals, key=lambda tiling: self._trials[tiling].seconds):
            ratio = self._trials[tiling].seconds / self._default_seconds
            if ratio < 1 and self._checked(tiling):
                return tiling, ratio
        return None

    def _decide(self) -> tuple[Tiling, float]:
        space, job = self._space, self._job
        seconds = _FINAL_SHARE * self._budget / (len(space.parts) + 2)
        finals = [self._final(self._ranked(part)[:_FINALISTS], seconds) for part in space.parts]
        won = [final for final in finals if final]
        rivals = [space.combined([tiling for tiling, _ in won]), *(tiling for tiling, _ in won)]
        # Neither an earlier winner nor the compiler's own choice may be lost to a poor start.
        if earlier := records.best_of(self._record["key"]):
            rivals.append(earlier)
        if job.start:
            rivals.append(Space(job.text, job.target).default)
        rivals = [tiling for tiling in dict.fromkeys(rivals) if tiling != space.default]
        if len(won) == len(rivals) == 1:
            return won[0]
        return self._final(rivals, seconds) or (space.default, 1.0)

    def _store(self, best: Tiling, ratio: float) -> None:
        job = self._job
        # The compiler's own choice is not pinned, so that a later release may better it.
        kept = Tiling() if best == Space(job.text, job.target).default else best
        get_program(apply_tiling(kept, job.text), job.target)
        found = {"best": dict(kept) or None, "gain": round(1 / ratio, 4)}
        records.update(self._record, lambda record: record.update(found))
